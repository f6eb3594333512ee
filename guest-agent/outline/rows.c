#include "guest-agent/outline/rows.h"

#include "common/fields.h"

enum {
    MAX_SEARCHED = 200
};

/* For each control, the nearest before and after it that has its role and name. */
struct twins {
    int before, after;
};

static struct twins *find_twins(const Outline *outline)
{
    g_autoptr(GHashTable) latest = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    struct twins *twins = g_new(struct twins, outline_size(outline) + 1);

    for (int i = 0; i < outline_size(outline); i++) {
        const struct node *node = outline_at(outline, i);

        twins[i] = (struct twins){ NO_NODE, NO_NODE };
        if (node->use == USE_NONE)
            continue;

        char *key = g_strconcat(node->role, " ", node_label(node), NULL);
        twins[i].before = GPOINTER_TO_INT(g_hash_table_lookup(latest, key)) - 1;
        if (twins[i].before != NO_NODE)
            twins[twins[i].before].after = i;
        g_hash_table_insert(latest, key, GINT_TO_POINTER(i + 1));
    }
    return twins;
}

static GHashTable *count_texts(const Outline *outline)
{
    GHashTable *counts = g_hash_table_new(g_str_hash, g_str_equal);

    for (int i = 0; i < outline_size(outline); i++) {
        const struct node *node = outline_at(outline, i);

        if (node_is_text(node))
            g_hash_table_insert(
                counts, node->name,
                GINT_TO_POINTER(GPOINTER_TO_INT(g_hash_table_lookup(counts, node->name)) + 1));
    }
    return counts;
}

/* The nearest item of a list, or else the largest ancestor that holds none of its twins. */
static int find_row(const Outline *outline, int place, struct twins twins)
{
    const struct node *node = outline_at(outline, place);
    bool has_twin = twins.before != NO_NODE || twins.after != NO_NODE;
    int row = NO_NODE;

    for (int i = node->parent; i != NO_NODE; i = outline_at(outline, i)->parent) {
        const struct node *outer = outline_at(outline, i);

        if (outer->scope != node->scope || i <= twins.before ||
            (twins.after != NO_NODE && twins.after < outer->end))
            break;
        if (has_twin && outer->id)
            row = i;
        else if (outer->id && g_strv_contains(NAMES("row", "listitem", "article"), outer->role))
            return i;
    }
    return row;
}

static bool has_letter(const char *text)
{
    for (; *text; text = g_utf8_next_char(text))
        if (g_unichar_isalpha(g_utf8_get_char(text)))
            return true;
    return false;
}

/* Words are preferred, since a number may only be the row's position or a count that changes. */
static int find_row_text(const Outline *outline, int row, GHashTable *counts)
{
    const struct node *outer = outline_at(outline, row);
    int number = NO_NODE;

    for (int i = row + 1; i < MIN(outer->end, row + MAX_SEARCHED); i++) {
        const struct node *text = outline_at(outline, i);

        if (!node_is_text(text) || !text->id || text->is_editable || text->scope != outer->scope ||
            GPOINTER_TO_INT(g_hash_table_lookup(counts, text->name)) != 1)
            continue;
        if (has_letter(text->name))
            return i;
        if (number == NO_NODE && g_ascii_isdigit(*text->name))
            number = i;
    }
    return number;
}

void rows_find(Outline *outline)
{
    g_autofree struct twins *twins = find_twins(outline);
    g_autoptr(GHashTable) counts = count_texts(outline);

    for (int i = 0; i < outline_size(outline); i++) {
        struct node *node = outline_at(outline, i);
        int row = node->use == USE_NONE ? NO_NODE : find_row(outline, i, twins[i]);
        int text = row == NO_NODE ? NO_NODE : find_row_text(outline, row, counts);

        /* Text inside the control is its name, which is checked in any case. */
        if (text != NO_NODE && (text < i || text >= node->end) &&
            (node->row == NO_NODE || twins[i].before != NO_NODE || twins[i].after != NO_NODE)) {
            node->row = row;
            node->row_text = text;
        }
    }
}
