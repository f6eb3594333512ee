#include "common/text.h"

#include <string.h>
#include <sys/random.h>

enum {
    NEAREST_MAX_LENGTH = 64
};

json_t *text_json(const char *text)
{
    if (!text)
        return json_null();

    g_autofree char *valid = g_utf8_make_valid(text, -1);
    return json_string(valid);
}

char *text_cut(const char *text, size_t limit)
{
    char *valid = g_utf8_make_valid(text, (gssize)strnlen(text, limit + 4));

    if (strlen(valid) > limit)
        *g_utf8_find_prev_char(valid, valid + limit + 1) = '\0';
    return valid;
}

static gboolean moves_the_cursor(gunichar c)
{
    return g_unichar_iscntrl(c) || (c >= 0x2028 && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
}

char *text_printable(const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    GString *out = g_string_new(NULL);

    for (const char *at = valid; *at; at = g_utf8_next_char(at)) {
        gunichar c = g_utf8_get_char(at);

        if (moves_the_cursor(c))
            g_string_append_printf(out, "\\u%04x", c);
        else
            g_string_append_unichar(out, c);
    }
    return g_string_free(out, FALSE);
}

/* Edit distance that ignores case and counts two swapped neighbours as one edit. */
static size_t distance(const char *a, size_t a_length, const char *b, size_t b_length)
{
    guint8 cost[NEAREST_MAX_LENGTH + 1][NEAREST_MAX_LENGTH + 1];

    for (size_t i = 0; i <= a_length; i++) {
        for (size_t j = 0; j <= b_length; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = (guint8)(i + j);
                continue;
            }
            int best = cost[i - 1][j - 1] + (g_ascii_strncasecmp(a + i - 1, b + j - 1, 1) != 0);

            best = MIN(best, MIN(cost[i - 1][j], cost[i][j - 1]) + 1);
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                best = MIN(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = (guint8)best;
        }
    }
    return cost[a_length][b_length];
}

const char *text_nearest(const char *typed, const char *const *names)
{
    size_t length = strlen(typed);
    size_t best = MAX(2, length / 3) + 1;
    const char *nearest = NULL;

    if (length > NEAREST_MAX_LENGTH)
        return NULL;
    for (; *names; names++) {
        size_t edits = distance(typed, length, *names, strnlen(*names, NEAREST_MAX_LENGTH));

        if (length >= 3 && g_ascii_strncasecmp(typed, *names, length) == 0)
            edits = MIN(edits, 1); /* a name without its unit, as "ttl" for "ttl_s" */
        if (edits < best && edits < MAX(length, 2)) {
            best = edits;
            nearest = *names;
        }
    }
    return nearest;
}

char *text_random_hex(size_t size)
{
    g_autofree guint8 *bytes = g_malloc(size);
    GString *out = g_string_new(NULL);

    if (getentropy(bytes, size) < 0)
        g_error("the kernel gave no random bytes");
    for (size_t i = 0; i < size; i++)
        g_string_append_printf(out, "%02x", bytes[i]);
    return g_string_free(out, FALSE);
}

char *text_sha256(const char *text)
{
    return g_compute_checksum_for_string(G_CHECKSUM_SHA256, text, -1);
}

/* GLib's decoder passes over what it does not know. */
static bool is_base64(const char *text)
{
    size_t digits =
        strspn(text, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/");
    size_t padding = strspn(text + digits, "=");

    return text[digits + padding] == '\0' && padding <= 2 && (digits + padding) % 4 == 0;
}

GBytes *text_from_base64(const char *text)
{
    if (!is_base64(text))
        return NULL;

    gsize size;
    guchar *bytes = g_base64_decode(text, &size);
    return g_bytes_new_take(bytes, size);
}
