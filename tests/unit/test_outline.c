#include <string.h>

#include "common/fields.h"
#include "guest-agent/outline/changes.h"
#include "guest-agent/outline/compact.h"
#include "guest-agent/outline/listing.h"
#include "guest-agent/outline/names.h"
#include "guest-agent/outline/refs.h"
#include "guest-agent/outline/rows.h"
#include "tests/unit/unit.h"

static bool has_gone;

static bool is_gone(const Scope *scope)
{
    return has_gone;
}

static void clear_nothing(void *scope)
{
}

/* A line is a node: a space for each level, a `*` if it can be used, its role, and its name. */
static Outline *read_lines(const char *const *lines)
{
    Outline *outline = outline_new();
    Scope *scope = g_rc_box_new(Scope);
    int parents[16] = { NO_NODE };

    *scope = (Scope){ NULL, "scope", is_gone, clear_nothing };
    for (int i = 0; lines[i]; i++) {
        size_t depth = strspn(lines[i], " ");
        bool usable = lines[i][depth] == '*';
        g_auto(GStrv) words = g_strsplit(lines[i] + depth + usable, " ", 2);

        parents[depth + 1] =
            outline_add(outline, (struct node){ .scope = scope_hold(scope),
                                                .id = i + 1,
                                                .parent = parents[depth],
                                                .role = g_strdup(words[0]),
                                                .name = g_strdup(words[1] ?: ""),
                                                .states = json_object(),
                                                .use = usable ? USE_CERTAIN : USE_NONE,
                                                .is_filler = g_str_equal(words[0], "generic") });
    }
    scope_release(scope);
    outline_close(outline);
    names_find(outline);
    rows_find(outline);
    return outline;
}

static char *list(const Outline *outline, struct selection selection, int offset)
{
    g_autofree guint8 *marks = selection_mark(outline, &selection);
    g_autoptr(GRegex) refs = g_regex_new(" \\[e[0-9]+\\]", 0, 0, NULL);
    json_auto_t *reply = json_object();

    listing_add(reply, outline, marks,
                &(struct listing){ true, selection.interactive, offset, 100 });
    return g_regex_replace_literal(refs, get_text(reply, "outline"), -1, 0, "", 0, NULL);
}

static void wrappers_and_repeated_names_are_left_out(void **state)
{
    g_autoptr(Outline) outline = read_lines(NAMES("generic", " generic", "  heading Shop",
                                                  "   text Shop", " *link Cart", "  text Cart"));
    g_autofree char *all = list(outline, (struct selection){ .root = NO_NODE }, 0);
    g_autofree char *part = list(outline, (struct selection){ NO_NODE }, 1);
    g_autofree char *below = list(outline, (struct selection){ .root = 1 }, 0);

    assert_string_equal(all, "heading \"Shop\"\nlink \"Cart\"\n");
    assert_string_equal(part, "link \"Cart\"\n");
    assert_string_equal(below, "heading \"Shop\"\n");
}

static void a_field_takes_the_text_beside_it_but_not_anothers(void **state)
{
    g_autoptr(Outline) outline = read_lines(NAMES("generic", " text City", " *textbox", " *textbox",
                                                  " *checkbox", " text Remember me"));
    g_autofree char *text =
        list(outline, (struct selection){ .root = NO_NODE, .interactive = true }, 0);

    assert_string_equal(text, "textbox \"City\"\ntextbox\ncheckbox \"Remember me\"\n");
}

static char *ref_of_first_row(const char *item)
{
    g_autofree char *line = g_strconcat("  text ", item, NULL);
    g_autoptr(Outline) outline = read_lines(NAMES("list", " listitem", line, "  *button Remove",
                                                  " listitem", "  text bread", "  *button Remove"));

    return g_strdup(refs_give(outline, 3));
}

static void a_ref_stands_for_a_control_in_its_row(void **state)
{
    g_autofree char *apples = ref_of_first_row("apples");
    g_autofree char *cheese = ref_of_first_row("cheese");
    g_autofree char *again = ref_of_first_row("apples");
    g_autoptr(Ref) ref = refs_find(apples);

    assert_string_not_equal(apples, cheese);
    assert_string_equal(apples, again);
    assert_string_equal(ref->row_text, "apples");
}

static void a_ref_ends_with_its_scope_and_is_not_given_again(void **state)
{
    g_autofree char *before = ref_of_first_row("apples");

    has_gone = true;
    assert_null(refs_find(before));
    refs_sweep();
    has_gone = false;

    g_autofree char *after = ref_of_first_row("apples");
    assert_string_not_equal(before, after);
}

static char *print_table(const char *find, size_t max_bytes, int *next)
{
    g_autoptr(GRegex) refs = g_regex_new("\\[e[0-9]+\\]", 0, 0, NULL);
    g_autoptr(Outline) outline = read_lines(NAMES(
        "table Stock", " row", "  cell Bolts", "   text Bolts", "  cell Ship", "   *button Ship",
        "    text Ship", " row", "  cell a|b", "   text a|b", "  cell Ship", "   *button Ship"));
    g_autofree guint8 *marks =
        selection_mark(outline, &(struct selection){ NO_NODE, .find = find });
    g_autofree char *text =
        compact_print(outline, marks, &(struct compact){ "", 1, max_bytes }, next);

    return g_regex_replace_literal(refs, text, -1, 0, "[]", 0, NULL);
}

static void a_row_is_one_line_and_its_text_cannot_forge_a_cell(void **state)
{
    int next = 0;
    g_autofree char *text = print_table(NULL, 1000, &next);

    assert_string_equal(text, "table \"Stock\" []\n | Bolts | button \"Ship\" []\n"
                              " | \"a|b\" | button \"Ship\" []\n");
    assert_int_equal(next, NO_NODE);
    g_free(print_table(NULL, 60, &next));
    assert_int_equal(next, 7);
}

static void a_match_comes_with_its_row_and_what_holds_that(void **state)
{
    int next = 0;
    g_autofree char *text = print_table("BOLT", 1000, &next);

    assert_string_equal(text, "table \"Stock\" []\n | Bolts [] | button \"Ship\" []\n");
}

static void changes_ignore_what_only_moved(void **state)
{
    g_autofree char *changes =
        changes_between("\"Waiting\"\nlink \"Help on this\" [e1] @5,5\ncheckbox [e2] @9,9\n",
                        " link \"Help on this\" [e1] @5,50\ncheckbox [e2] @9,9 checked\n");

    assert_string_equal(changes, "- \"Waiting\"\n+ checkbox [e2] @9,9 checked\n");
    assert_null(changes_between("\"one\"\n", "\"two\"\n"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(wrappers_and_repeated_names_are_left_out),
        cmocka_unit_test(a_field_takes_the_text_beside_it_but_not_anothers),
        cmocka_unit_test(a_ref_stands_for_a_control_in_its_row),
        cmocka_unit_test(a_ref_ends_with_its_scope_and_is_not_given_again),
        cmocka_unit_test(a_row_is_one_line_and_its_text_cannot_forge_a_cell),
        cmocka_unit_test(a_match_comes_with_its_row_and_what_holds_that),
        cmocka_unit_test(changes_ignore_what_only_moved),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
