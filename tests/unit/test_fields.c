#include "tests/unit/unit.h"

#include "common/fields.h"
#include "common/text.h"

static void a_typo_gets_its_place_and_the_nearest_name(void **state)
{
    json_auto_t *json = json_pack("{s:i}", "widht", 800);
    struct failure failure;
    struct fields f = fields_open(json, "screen", NAMES("width", "height"), &failure);

    assert_true(f.error < 0);
    assert_string_equal(failure.code, "unknown_field");
    assert_string_equal(failure.message, "screen.widht: unknown field; did you mean \"width\"?");
}

static void the_first_fault_is_kept(void **state)
{
    json_auto_t *json = json_pack("{s:f, s:f, s:s}", "a", 2.0, "b", 2.5, "c", "x");
    struct failure failure;
    struct fields f = fields_open(json, "", NAMES("a", "b", "c"), &failure);

    assert_int_equal(fields_int(&f, "a", 0, 9, 7), 2);
    assert_int_equal(fields_int(&f, "b", 0, 9, 7), 7);
    fields_bool(&f, "c", false);
    assert_string_equal(failure.message, "b: must be a whole number from 0 to 9");
}

static void text_is_cut_between_characters(void **state)
{
    g_autofree char *cut = text_cut("aé図", 4);

    assert_string_equal(cut, "aé");
}

static void control_characters_are_shown_not_obeyed(void **state)
{
    g_autofree char *shown = text_printable("a\033[2J\n\xff");

    assert_string_equal(shown, "a\\u001b[2J\\u000a\xef\xbf\xbd");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_typo_gets_its_place_and_the_nearest_name),
        cmocka_unit_test(the_first_fault_is_kept),
        cmocka_unit_test(text_is_cut_between_characters),
        cmocka_unit_test(control_characters_are_shown_not_obeyed),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
