#include "common/files/file.h"

#include <fcntl.h>
#include <stdbool.h>
#include <string.h>
#include <unicode/ucnv.h>

#include "common/io.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

int file_open(const char *path, struct failure *failure)
{
    int fd = strcmp(path, "-") == 0 ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                    : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);

    return fd >= 0
               ? fd
               : refuse(failure, 400, "unreadable", "cannot read %s: %s", path, strerror(errno));
}

GBytes *file_read_bytes(const char *path, struct failure *failure)
{
    AUTO_CLOSE int fd = file_open(path, failure);
    GBytes *bytes = NULL;
    int r = fd < 0 ? 0 : io_read_all(fd, FILE_MAX_SIZE, &bytes);

    if (r == -EFBIG)
        failure_set(failure, 413, "too_large", "%s is larger than %d MiB", path,
                    FILE_MAX_SIZE >> 20);
    else if (r < 0)
        failure_set(failure, 400, "unreadable", "cannot read %s: %s", path, strerror(-r));
    return bytes;
}

char *file_position(const char *name, const char *text, const char *at)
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

/* The file without its byte order mark, converted if that names UTF-16 or UTF-32. */
static char *decode(const char *path, struct failure *failure)
{
    g_autoptr(GBytes) bytes = file_read_bytes(path, failure);

    if (!bytes)
        return NULL;

    size_t size = g_bytes_get_size(bytes);
    const char *text = g_bytes_get_data(bytes, NULL) ?: "";
    UErrorCode status = U_ZERO_ERROR;
    const char *encoding = ucnv_detectUnicodeSignature(text, (int32_t)size, NULL, &status) ?: "";
    /* ICU also knows the mark of UTF-7, "+/v8", with which a password may begin. */
    bool is_wide = g_str_has_prefix(encoding, "UTF-16") || g_str_has_prefix(encoding, "UTF-32");
    g_autofree char *converted =
        is_wide ? g_convert(text, (gssize)size, "UTF-8", encoding, NULL, &size, NULL) : NULL;

    if (is_wide && !converted) {
        failure_set(failure, 400, "invalid_text", "%s starts like %s but is not; save it as UTF-8",
                    path, encoding);
        return NULL;
    }
    text = converted ?: text;
    if (memchr(text, '\0', size)) {
        failure_set(failure, 400, "invalid_text",
                    "%s has NUL bytes, so it is binary or UTF-16 without a byte order mark; save "
                    "it as UTF-8 text",
                    path);
        return NULL;
    }
    while (g_str_has_prefix(text, BYTE_ORDER_MARK))
        text += strlen(BYTE_ORDER_MARK);
    return g_strdup(text);
}

char *file_read_text(const char *path, struct failure *failure)
{
    g_autofree char *text = decode(path, failure);
    const char *end;

    if (!text || g_utf8_validate(text, -1, &end))
        return g_steal_pointer(&text);

    g_autofree char *where = file_position(path, text, end);
    failure_set(failure, 400, "invalid_text", "%s: this is not UTF-8 text; save it as UTF-8",
                where);
    return NULL;
}

char *file_read_ascii(const char *path, struct failure *failure)
{
    g_autofree char *decoded = decode(path, failure);

    if (!decoded)
        return NULL;

    /* Files that were joined have a mark at the start of each. */
    g_auto(GStrv) parts = g_strsplit(decoded, BYTE_ORDER_MARK, -1);
    g_autofree char *joined = g_strjoinv("\n", parts);
    g_autofree char *valid = g_utf8_make_valid(joined, -1);
    g_auto(GStrv) lines = g_strsplit_set(valid, "\r\n", -1);
    GString *text = g_string_new(NULL);

    for (char **line = lines; *line; line++)
        if (*g_strstrip(*line))
            g_string_append_c(g_string_append(text, *line), '\n');
    return g_string_free(text, FALSE);
}

char *file_read_line(const char *path, struct failure *failure)
{
    g_autofree char *text = file_read_text(path, failure);

    if (!text)
        return NULL;

    g_auto(GStrv) lines = g_strsplit_set(text, "\r\n", -1);
    const char *found = NULL;
    for (char **line = lines; *line; line++) {
        if ((*line)[strspn(*line, " \t")] == '\0')
            continue;
        if (found) {
            failure_set(failure, 400, "invalid_file",
                        "%s has a line break inside its value; it must hold one line", path);
            return NULL;
        }
        found = *line;
    }
    if (!found)
        failure_set(failure, 400, "invalid_file", "%s is empty", path);
    return g_strdup(found);
}
