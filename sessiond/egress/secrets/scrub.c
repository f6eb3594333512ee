#include "sessiond/egress/secrets/scrub.h"

#include <string.h>

#include "sessiond/egress/secrets/escape.h"

enum {
    MIN_ENCODED = 6,    /* shorter values would be found by chance in any base64 or hash */
    MAX_BRANCHES = 256, /* a value's own % \ and & can each be read in more than one way */
    MIN_WORD = 1024,
    MAX_SPELLING = 24, /* the most bytes in which one is escaped */
};

/* No escape, base64 or hexadecimal has one of these in it, unless the value does. */
#define WORD_ENDS " \"'(),<>[]{}"

struct pattern {
    char *text;
    size_t length;
    char *replacement;
};

struct scrubber {
    GArray *patterns;
    bool starts[256];    /* bytes with which a pattern can start */
    bool word_ends[256]; /* bytes that no spelling of a value holds */
    size_t max_word;     /* more than the longest spelling */
    GString *held;
};

struct match {
    size_t length; /* of the longest, or 0 */
    bool open;     /* more bytes could make a match, or a longer one */
};

struct place {
    size_t data, pattern;
};

static void clear_pattern(void *data)
{
    struct pattern *pattern = data;

    explicit_bzero(pattern->text, pattern->length);
    g_free(pattern->text);
    g_free(pattern->replacement);
}

struct scrubber *scrubber_new(void)
{
    struct scrubber *scrubber = g_new0(struct scrubber, 1);

    scrubber->patterns = g_array_new(FALSE, FALSE, sizeof(struct pattern));
    g_array_set_clear_func(scrubber->patterns, clear_pattern);
    scrubber->held = g_string_new(NULL);
    scrubber->max_word = MIN_WORD;
    for (int c = 0; c < 256; c++) {
        scrubber->starts[c] = escape_starts_with((char)c);
        scrubber->word_ends[c] = c < ' ' || c > '~' || strchr(WORD_ENDS, c);
    }
    return scrubber;
}

void scrubber_free(struct scrubber *scrubber)
{
    if (!scrubber)
        return;
    g_array_unref(scrubber->patterns);
    g_string_free(scrubber->held, TRUE);
    g_free(scrubber);
}

static void add_pattern(struct scrubber *scrubber, const char *text, size_t length,
                        const char *replacement)
{
    struct pattern pattern = { g_strndup(text, length), length, g_strdup(replacement) };

    scrubber->starts[(guint8)*text] = true;
    while (scrubber->max_word < length * MAX_SPELLING)
        scrubber->max_word *= 4;
    g_array_append_val(scrubber->patterns, pattern);
}

static void add_base64_text(struct scrubber *scrubber, const char *text, size_t length,
                            const char *replacement)
{
    g_autofree char *for_urls = g_strndup(text, length);

    add_pattern(scrubber, text, length, replacement);
    if (strpbrk(for_urls, "+/"))
        add_pattern(scrubber, g_strdelimit(g_strdelimit(for_urls, "+", '-'), "/", '_'), length,
                    replacement);
}

/* Adds the value's base64 after `lead` other bytes, with and without its last, shared digit. */
static void add_base64(struct scrubber *scrubber, const char *value, size_t lead,
                       const char *replacement)
{
    g_autofree char *shifted = g_strconcat(&"  "[2 - lead], value, NULL);
    size_t bits = strlen(shifted) * 8;
    g_autofree char *encoded = g_base64_encode((const guchar *)shifted, bits / 8);
    size_t first = (lead * 8 + 5) / 6;

    add_base64_text(scrubber, encoded + first, bits / 6 - first, replacement);
    if (bits % 6)
        add_base64_text(scrubber, encoded + first, bits / 6 + 1 - first, replacement);
}

/* As a site in Windows-1252 writes it, and as one shows it that took its UTF-8 for Windows-1252. */
static void add_other_charsets(struct scrubber *scrubber, const char *value,
                               const char *replacement)
{
    char *spellings[] = { g_convert(value, -1, "WINDOWS-1252", "UTF-8", NULL, NULL, NULL),
                          g_convert(value, -1, "UTF-8", "WINDOWS-1252", NULL, NULL, NULL),
                          g_convert(value, -1, "UTF-8", "ISO-8859-1", NULL, NULL, NULL) };

    for (size_t i = 0; i < G_N_ELEMENTS(spellings); i++) {
        if (spellings[i] && *spellings[i])
            add_pattern(scrubber, spellings[i], strlen(spellings[i]), replacement);
        g_free(spellings[i]);
    }
}

void scrubber_add(struct scrubber *scrubber, const char *value, const char *replacement)
{
    g_autoptr(GString) hex = g_string_new(NULL);

    add_pattern(scrubber, value, strlen(value), replacement);
    for (const char *at = value; *at; at++)
        scrubber->word_ends[(guint8)*at] = false;
    /* All at once, so that where a stream pauses does not tell which letters the value has. */
    if (!g_str_is_ascii(value)) {
        memset(scrubber->word_ends + 0x80, false, 0x80);
        add_other_charsets(scrubber, value, replacement);
    }
    if (strlen(value) < MIN_ENCODED)
        return;
    for (size_t lead = 0; lead < 3; lead++)
        add_base64(scrubber, value, lead, replacement);
    for (const char *at = value; *at; at++)
        g_string_append_printf(hex, "%02x", (guint8)*at);
    add_pattern(scrubber, hex->str, hex->len, replacement);
    add_pattern(scrubber, g_string_ascii_up(hex)->str, hex->len, replacement);
}

static struct match match_pattern(const struct pattern *pattern, const char *data, size_t size)
{
    struct place waiting[MAX_BRANCHES];
    struct match match = { 0 };
    size_t count = 1;
    size_t branches = 1;

    waiting[0] = (struct place){ 0, 0 };
    while (count > 0) {
        struct place at = waiting[--count];
        struct escapes escapes;

        if (at.pattern == pattern->length) {
            match.length = MAX(match.length, at.data);
            continue;
        }
        if (at.data == size) {
            match.open = true;
            continue;
        }
        escape_read(data + at.data, size - at.data, &escapes);
        match.open |= escapes.open;

        size_t before = count;
        if (data[at.data] == pattern->text[at.pattern])
            waiting[count++] = (struct place){ at.data + 1, at.pattern + 1 };
        for (size_t i = 0; i < escapes.count; i++) {
            const struct escape *escape = &escapes.readings[i];

            if (escape->size > pattern->length - at.pattern ||
                memcmp(escape->bytes, pattern->text + at.pattern, escape->size) != 0)
                continue;
            /* With this many near matches it is almost surely the value, so it is hidden. */
            if (count > before && ++branches >= MAX_BRANCHES)
                return (struct match){ MAX(match.length, MIN(size, pattern->length * 2)), true };
            waiting[count++] =
                (struct place){ at.data + escape->length, at.pattern + escape->size };
        }
    }
    return match;
}

static struct match match_any(const struct scrubber *scrubber, const char *data, size_t size,
                              const char **replacement)
{
    bool escape = escape_starts_with(*data);
    struct match best = { 0 };

    for (guint i = 0; i < scrubber->patterns->len; i++) {
        const struct pattern *pattern = &g_array_index(scrubber->patterns, struct pattern, i);

        if (!escape && *data != *pattern->text)
            continue;

        struct match match = match_pattern(pattern, data, size);
        best.open |= match.open;
        if (match.length > best.length) {
            best.length = match.length;
            *replacement = pattern->replacement;
        }
    }
    return best;
}

/* Where the last word of `held` starts. If we kept back only what begins like a value, an agent
 * could try one character after another at the end of a piece, and watch which ones stay behind. */
static size_t last_word(const struct scrubber *scrubber, const GString *held)
{
    size_t at = held->len;

    while (at > 0 && held->len - at < scrubber->max_word &&
           !scrubber->word_ends[(guint8)held->str[at - 1]])
        at--;
    return at;
}

/* Moves what is decided from `held` to `out`. */
static void pass(const struct scrubber *scrubber, GString *held, bool last, GString *out)
{
    size_t end = last ? held->len : last_word(scrubber, held);
    size_t copied = 0;
    size_t at = 0;

    while (at < end) {
        const char *replacement = NULL;
        struct match match = { 0 };

        if (scrubber->starts[(guint8)held->str[at]])
            match = match_any(scrubber, held->str + at, held->len - at, &replacement);
        if (match.open && !last)
            break;
        if (match.length == 0) {
            at++;
            continue;
        }
        g_string_append_len(out, held->str + copied, (gssize)(at - copied));
        g_string_append(out, replacement);
        at += match.length;
        copied = at;
    }
    g_string_append_len(out, held->str + copied, (gssize)(at - copied));
    g_string_erase(held, 0, (gssize)at);
}

void scrubber_feed(struct scrubber *scrubber, const char *data, size_t size, bool last,
                   GString *out)
{
    pass(scrubber, g_string_append_len(scrubber->held, data, (gssize)size), last, out);
}

void scrubber_clean(const struct scrubber *scrubber, GString *text)
{
    g_autoptr(GString) whole = g_string_new_len(text->str, (gssize)text->len);

    pass(scrubber, whole, true, g_string_truncate(text, 0));
}
