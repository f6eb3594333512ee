#include "sessiond/egress/http/path.h"

#include <glib.h>
#include <string.h>

#include "sessiond/egress/http/form.h"

enum {
    MAX_DECODINGS = 3
};

static bool has(const char *text, const char *pattern)
{
    return g_regex_match_simple(pattern, text, G_REGEX_CASELESS | G_REGEX_RAW, 0);
}

/* Lax decoders read the bytes C1 A2 as a long way to write "b". */
static void shorten_overlong(char *text)
{
    char *to = text;

    for (const char *at = text; *at; at++) {
        char plain = (char)((at[0] & 1) << 6 | (at[1] & 0x3f));
        bool overlong = (at[0] & 0xfe) == 0xc0 && at[1] && plain;

        *to++ = (char)(overlong ? plain : *at);
        at += overlong;
    }
    *to = '\0';
}

static char *decode_once(const char *path)
{
    g_autofree char *decoded = form_unescape(path, strlen(path), false);

    shorten_overlong(decoded);
    return g_utf8_make_valid(decoded, -1);
}

/* Without escapes, case, compatibility characters or backslashes. */
static char *fold(const char *path)
{
    g_autofree char *text = g_strdup(path);

    for (int i = 0; i < MAX_DECODINGS; i++) {
        g_autofree char *before = text;

        text = decode_once(before);
    }

    g_autofree char *plain = g_utf8_normalize(text, -1, G_NORMALIZE_NFKC);
    return g_strdelimit(g_utf8_casefold(plain, -1), "\\", '/');
}

static bool has_dot_segment(const char *folded)
{
    return has(folded, "/\\.\\.? *([/;?#]|$)");
}

bool path_is_ambiguous(const char *path)
{
    g_autofree char *folded = fold(path);
    bool hidden_slash = has(path, "\\\\|%(25)*(2f|5c)");

    if (*path != '/' || strchr(path, '#') || has(path, "%u[0-9a-f]{4}|%c[01]") ||
        has(folded, "[\\x01-\\x1f\\x7f]|%[0-9a-f]{2}"))
        return true;
    if (hidden_slash && strchr(folded, ';'))
        return true;
    /* What ".." removes depends on which of the other spellings a server undoes first. */
    return has_dot_segment(folded) && (hidden_slash || has(path, "%(?!2e)|//|;|[\\x80-\\xff]") ||
                                       (has(path, "%2e") && has(path, "/\\.\\.?(/|$)")));
}

/* Drops parameters, empty segments, a last slash, and the dots and spaces that Windows ignores. */
static char *tidy(const char *folded, bool resolve_dots)
{
    g_auto(GStrv) segments = g_strsplit(folded, "/", -1);
    GString *out = g_string_new(NULL);

    for (char **each = segments; *each; each++) {
        char *segment = *each;
        size_t length = strcspn(segment, ";");

        segment[length] = '\0';
        if (resolve_dots && strcmp(segment, "..") == 0 && out->len > 0)
            g_string_truncate(out, (size_t)(strrchr(out->str, '/') - out->str));
        while (length > 0 && strchr(". ", segment[length - 1]))
            length--;
        if (length > 0)
            g_string_append_len(g_string_append_c(out, '/'), segment, (gssize)length);
    }
    return g_string_free(out, FALSE);
}

static bool reading_matches(const char *pattern, const char *folded, bool resolve_dots)
{
    g_autofree char *reading = tidy(folded, resolve_dots);
    g_autofree char *as_folder = g_strconcat(reading, "/", NULL);

    return g_pattern_match_simple(pattern, reading) || g_pattern_match_simple(pattern, as_folder);
}

/* However a server reads a decoded path, it only drops characters and changes separators. */
static bool could_be_made_of(const char *wanted, const char *folded)
{
    if (has(folded, "%(?!00)[0-9a-f]{2}|%u[0-9a-f]{4}"))
        return true;
    for (; *wanted && folded; wanted++)
        if (g_ascii_isalnum(*wanted) && (folded = strchr(folded, *wanted)))
            folded++;
    return folded != NULL;
}

bool path_may_match(const char *pattern, const char *path)
{
    g_autofree char *folded_pattern = fold(pattern);
    g_autofree char *wanted = tidy(folded_pattern, true);
    g_autofree char *folded = fold(path);
    /* A server behind a proxy that decodes sees an escaped ? or # as the path's end. */
    g_autofree char *cut = g_strndup(folded, strcspn(folded, "?#"));

    return g_pattern_match_simple(folded_pattern, folded) ||
           (path_is_ambiguous(path) && could_be_made_of(wanted, folded)) ||
           reading_matches(wanted, folded, true) || reading_matches(wanted, folded, false) ||
           reading_matches(wanted, cut, true);
}

bool path_may_extend(const char *pattern, const char *path)
{
    g_autofree char *folded = fold(pattern);
    g_autofree char *plain = tidy(folded, true);
    const char *last = strrchr(plain, '/');
    g_autofree char *with_format = g_strconcat(plain, ".*", NULL);
    g_autofree char *with_more = g_strconcat(plain, "/*", NULL);

    return last && (path_may_match(with_format, path) ||
                    (strchr(last, '.') && path_may_match(with_more, path)));
}

bool path_matches_exactly(const char *pattern, const char *path)
{
    g_autofree char *folded = fold(path);
    g_autofree char *sent = g_utf8_make_valid(path, -1);
    g_autofree char *escaped = g_uri_escape_string(pattern, "!$%&'()*+,/:;=@[]|^", FALSE);

    return !path_is_ambiguous(path) && !has_dot_segment(folded) &&
           g_pattern_match_simple(escaped, sent);
}

static size_t count_separators(const char *path)
{
    g_autofree char *folded = fold(path);
    size_t count = 0;

    for (const char *at = folded; (at = strpbrk(at, "/;?#")); at++)
        count++;
    return count;
}

bool path_has_shape(const char *pattern, const char *path)
{
    return count_separators(pattern) == count_separators(path);
}
