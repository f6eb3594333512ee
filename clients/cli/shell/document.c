#include "clients/cli/shell/document.h"

#include <fcntl.h>
#include <string.h>

#include "common/io.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

int document_open(const char *path, struct failure *failure)
{
    int fd = strcmp(path, "-") == 0 ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                    : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);

    return fd >= 0
               ? fd
               : refuse(failure, 400, "unreadable", "cannot read %s: %s", path, strerror(errno));
}

GBytes *document_read_bytes(const char *path, struct failure *failure)
{
    AUTO_CLOSE int fd = document_open(path, failure);
    GBytes *bytes = NULL;
    int r = fd < 0 ? 0 : io_read_all(fd, DOCUMENT_MAX_SIZE, &bytes);

    if (r == -EFBIG)
        failure_set(failure, 413, "too_large", "%s is larger than %d MiB", path,
                    DOCUMENT_MAX_SIZE >> 20);
    else if (r < 0)
        failure_set(failure, 400, "unreadable", "cannot read %s: %s", path, strerror(-r));
    return bytes;
}

/* By the byte order mark, or else by where the first character, taken to be ASCII, has zeros. */
static const char *wide_encoding(const guchar *b, size_t size)
{
    if (size >= 4 && !b[2] && !b[3] && ((b[0] == 0xff && b[1] == 0xfe) || (b[0] && !b[1])))
        return "UTF-32LE";
    if (size >= 4 && !b[0] && !b[1])
        return "UTF-32BE";
    if (size >= 2 && ((b[0] == 0xff && b[1] == 0xfe) || (b[0] && !b[1])))
        return "UTF-16LE";
    if (size >= 2 && ((b[0] == 0xfe && b[1] == 0xff) || (!b[0] && b[1])))
        return "UTF-16BE";
    return NULL;
}

/* "NAME:LINE:COLUMN", where columns count characters. */
static char *position(const char *name, const char *text, const char *at)
{
    const char *line_start = text;
    int line = 1;

    for (const char *c = text; c < at; c++) {
        if (*c == '\n' || (*c == '\r' && c[1] != '\n')) {
            line++;
            line_start = c + 1;
        }
    }
    return g_strdup_printf("%s:%d:%ld", name, line, g_utf8_strlen(line_start, at - line_start) + 1);
}

char *document_read(const char *path, struct failure *failure)
{
    g_autoptr(GBytes) bytes = document_read_bytes(path, failure);

    if (!bytes)
        return NULL;

    size_t size = g_bytes_get_size(bytes);
    const char *text = g_bytes_get_data(bytes, NULL) ?: "";
    const char *encoding = wide_encoding((const guchar *)text, size);
    g_autofree char *converted =
        encoding ? g_convert(text, (gssize)size, "UTF-8", encoding, NULL, &size, NULL) : NULL;
    const char *end;

    if (encoding && !converted) {
        failure_set(failure, 400, "invalid_text", "%s starts like %s but is not; save it as UTF-8",
                    path, encoding);
        return NULL;
    }
    text = converted ?: text;
    if (!g_utf8_validate_len(text, size, &end)) {
        g_autofree char *where = position(path, text, end);

        failure_set(failure, 400, "invalid_text", "%s: this is not UTF-8 text; save it as UTF-8",
                    where);
        return NULL;
    }
    while (g_str_has_prefix(text, BYTE_ORDER_MARK))
        text += strlen(BYTE_ORDER_MARK);
    return g_strdup(text);
}

static const char *skip_space(const char *at)
{
    return at + strspn(at, " \t\r\n");
}

/* `at` is the last character that the parser read. */
static const char *hint_for(const char *text, const char *at)
{
    const char *before = at;

    while (before > text && g_ascii_isspace(before[-1]))
        before--;
    if (*skip_space(text) == '\0')
        return " (it is empty)";
    if (*at == '`')
        return " (remove the Markdown fence)";
    if (*at == '/' || *at == '#')
        return " (JSON has no comments)";
    if (*at == '\'' || g_str_has_prefix(at, "“") || g_str_has_prefix(at, "”"))
        return " (JSON needs straight double quotes)";
    if ((*at == '}' || *at == ']') && before > text && before[-1] == ',')
        return " (remove the comma before it)";
    if ((guchar)*at >= 0x80 && g_unichar_isspace(g_utf8_get_char(at)))
        return " (this is a special space; type a plain one)";
    return "";
}

json_t *document_parse(const char *text, const char *name, struct failure *failure)
{
    json_error_t error;
    json_t *json = json_loads(text, JSON_REJECT_DUPLICATES, &error);

    if (json)
        return json;

    const char *at =
        g_utf8_find_prev_char(text, text + MIN((size_t)error.position, strlen(text))) ?: text;
    g_autofree char *where = position(name, text, at);
    /* The parser goes on to quote the text, which may be a secret. */
    char *quotation = strstr(error.text, " near ");
    if (quotation)
        *quotation = '\0';
    failure_set(failure, 400, "invalid_json", "%s: not JSON: %s%s", where,
                json_error_code(&error) == json_error_null_character ? "text holds U+0000"
                                                                     : error.text,
                hint_for(text, at));
    return NULL;
}

/* Reads the value at `*at`, and moves past it and the comma or colon that follows. */
static json_t *take_value(const char **at)
{
    json_error_t error;
    json_t *value = json_loads(*at, JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK, &error);

    if (value) {
        *at = skip_space(*at + error.position);
        *at = skip_space(*at + (**at == ',' || **at == ':'));
    }
    return value;
}

/* Moves `*at` from an object or array to its member `step`, and `*shown` to that member's start. */
static bool enter(const char **at, const char *step, const char **shown)
{
    bool is_object = **at == '{';
    const char *next = skip_space(*at + 1);
    guint64 wanted = 0;

    if (!is_object &&
        (**at != '[' || !g_ascii_string_to_unsigned(step, 10, 0, G_MAXINT, &wanted, NULL)))
        return false;
    for (guint64 index = 0; *next != '}' && *next != ']'; index++) {
        const char *start = next;
        json_auto_t *key = is_object ? take_value(&next) : NULL;

        if (is_object ? g_strcmp0(json_string_value(key), step) == 0 : index == wanted) {
            *at = next;
            *shown = start;
            return true;
        }

        json_auto_t *skipped = take_value(&next);
        if (!skipped)
            break;
    }
    return false;
}

void document_locate(const char *text, const char *name, const char *root, struct failure *failure)
{
    const char *colon = strstr(failure->message, ": ");

    if (!colon || !g_str_has_prefix(failure->message, root))
        return;

    g_autofree char *message = g_strdup(failure->message);
    g_autofree char *place = g_strndup(message, (size_t)(colon - failure->message));
    g_auto(GStrv) steps = g_strsplit_set(place + MIN(strlen(root), strlen(place)), ".[]", -1);
    const char *at = skip_space(text);
    const char *shown = NULL;

    for (char **step = steps; *step; step++) {
        if (**step == '\0' || enter(&at, *step, &shown))
            continue;
        /* A missing field is shown at its object. Anything else came from an option. */
        if (*at != '{' || step[1])
            return;
    }
    if (shown) {
        g_autofree char *where = position(name, text, shown);

        g_snprintf(failure->message, sizeof(failure->message), "%s: %s", where, message);
    }
}
