#include "guest-agent/outline/changes.h"

#include <glib.h>
#include <string.h>

#include "common/text.h"

enum {
    MAX_GONE_BYTES = 80,
    MAX_GONE_LINES = 8,
};

struct lines {
    GStrv whole, keys;
    GHashTable *counts; /* by key */
};

static struct lines read_lines(const char *text)
{
    g_autoptr(GRegex) noise = g_regex_new("(?m)^ +| @-?[0-9]+,-?[0-9]+", G_REGEX_RAW, 0, NULL);
    g_autofree char *plain = g_regex_replace_literal(noise, text, -1, 0, "", 0, NULL);
    struct lines lines = { g_strsplit(text, "\n", -1), g_strsplit(plain, "\n", -1),
                           g_hash_table_new(g_str_hash, g_str_equal) };

    for (char **key = lines.keys; *key; key++)
        g_hash_table_insert(
            lines.counts, *key,
            GSIZE_TO_POINTER(GPOINTER_TO_SIZE(g_hash_table_lookup(lines.counts, *key)) + 1));
    return lines;
}

/* Whether `others` has that line too, which then is used up. */
static bool take(const struct lines *others, char *key)
{
    size_t count = GPOINTER_TO_SIZE(g_hash_table_lookup(others->counts, key));

    if (count)
        g_hash_table_insert(others->counts, key, GSIZE_TO_POINTER(count - 1));
    return count || !*key;
}

/* A control that has only changed its state is told once, as it is now. */
static bool is_still_there(const char *line, const char *now)
{
    const char *start = strstr(line, " [e");
    g_autofree char *ref = start ? g_strndup(start, strcspn(start, "]") + 1) : NULL;

    return ref && *line != '|' && strstr(now, ref);
}

char *changes_between(const char *before, const char *now)
{
    struct lines both[] = { read_lines(before), read_lines(now) };
    GString *text = g_string_new(NULL);
    int gone = 0;

    for (char **key = both[0].keys; *key; key++) {
        g_autofree char *cut = text_cut(*key, MAX_GONE_BYTES);

        if (!take(&both[1], *key) && !is_still_there(*key, now) && gone++ < MAX_GONE_LINES)
            g_string_append_printf(text, "- %s%s\n", cut, strlen(*key) > MAX_GONE_BYTES ? "…" : "");
    }
    if (gone > MAX_GONE_LINES)
        g_string_append_printf(text, "- and %d more lines\n", gone - MAX_GONE_LINES);
    for (size_t i = 0; both[1].keys[i]; i++)
        if (!take(&both[0], both[1].keys[i]))
            g_string_append_printf(text, "+ %s\n", g_strchug(both[1].whole[i]));
    for (size_t i = 0; i < G_N_ELEMENTS(both); i++) {
        g_hash_table_unref(both[i].counts);
        g_strfreev(both[i].whole);
        g_strfreev(both[i].keys);
    }
    return g_string_free(text, text->len > 0 && text->len >= strlen(now));
}
