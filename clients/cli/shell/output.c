#include "clients/cli/shell/output.h"

#include <stdio.h>
#include <string.h>

#include "common/clock.h"
#include "common/io.h"
#include "common/text.h"

enum {
    PROGRESS_MS = 100
};

static void put_line(FILE *file, const char *text)
{
    g_autofree char *printable = text_printable(text);

    (void)fprintf(file, "%s\n", printable);
    (void)fflush(file);
}

void say(const char *format, ...)
{
    g_autofree char *text = TEXT_FORMAT(format);

    put_line(stdout, text);
}

void remark(const char *format, ...)
{
    g_autofree char *text = TEXT_FORMAT(format);

    put_line(stderr, text);
}

void say_json(const json_t *json)
{
    size_t style = isatty(STDOUT_FILENO) ? JSON_INDENT(2) | JSON_ENSURE_ASCII : JSON_COMPACT;

    json_dumpf(json, stdout, style | JSON_ENCODE_ANY);
    (void)putchar('\n');
    (void)fflush(stdout);
}

static void append_printable(GString *out, const char *character, size_t size)
{
    g_autofree char *text = g_strndup(character, size);
    g_autofree char *printable = text_printable(text);

    g_string_append(out, *text == '\n' || *text == '\t' ? text : printable);
}

int finish_with_json(const json_t *reply)
{
    if (reply)
        say_json(reply);
    return reply ? 0 : -EIO;
}

int passage_write(struct passage *passage, const void *data, size_t size)
{
    if (!isatty(passage->fd))
        return io_write_all(passage->fd, data, size);

    g_autoptr(GString) in = g_string_new_len(passage->unfinished, (gssize)passage->unfinished_size);
    g_autoptr(GString) out = g_string_new(NULL);
    g_string_append_len(in, data, (gssize)size);
    passage->unfinished_size = 0;
    for (const char *at = in->str, *end = in->str + in->len; at < end;) {
        gunichar c = *at ? g_utf8_get_char_validated(at, end - at) : (gunichar)-1;
        size_t length = c < (gunichar)-2 ? (size_t)g_unichar_to_utf8(c, NULL) : 1;

        if (c == (gunichar)-2 && end - at < (ptrdiff_t)sizeof(passage->unfinished)) {
            passage->unfinished_size = (size_t)(end - at);
            memcpy(passage->unfinished, at, passage->unfinished_size);
            break;
        }
        if (c >= (gunichar)-2)
            g_string_append_printf(out, "\\x%02x", (guchar)*at);
        else if (c != '\r' || at[1] != '\n')
            append_printable(out, at, length);
        at += length;
    }
    return io_write_all(passage->fd, out->str, out->len);
}

void progress_add(struct progress *progress, size_t size)
{
    progress->done += (int64_t)size;
    if (!progress->name || clock_ms() - progress->shown_ms < PROGRESS_MS || !isatty(STDERR_FILENO))
        return;

    g_autofree char *name = text_printable(progress->name);
    g_autofree char *done = g_format_size((guint64)progress->done);
    (void)fprintf(stderr, "\r%s  %s", name, done);
    if (progress->total > 0)
        (void)fprintf(stderr, "  %d%%", (int)(progress->done * 100 / progress->total));
    (void)fputs("\033[K", stderr);
    progress->shown_ms = clock_ms();
}

void progress_end(struct progress *progress)
{
    if (progress->shown_ms != 0)
        (void)fputs("\r\033[K", stderr);
}

char *format_duration(int64_t seconds)
{
    int total = (int)CLAMP(seconds, 0, INT32_MAX);

    if (total < 60)
        return g_strdup_printf("%ds", total);
    if (total < 3600)
        return g_strdup_printf("%dm", total / 60);
    return g_strdup_printf("%dh%02dm", total / 3600, total / 60 % 60);
}

static char *format_item(const json_t *value)
{
    if (!value || json_is_null(value))
        return g_strdup("");
    if (json_is_string(value))
        return g_strdup(json_string_value(value));
    return json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY);
}

char *format_value(const json_t *value)
{
    if (!json_is_array(value))
        return format_item(value);

    GString *text = g_string_new(NULL);
    for (size_t i = 0; i < json_array_size(value); i++) {
        g_autofree char *item = format_item(json_array_get(value, i));
        g_autofree char *quoted = !*item || strpbrk(item, " '") ? g_shell_quote(item) : NULL;

        g_string_append_printf(text, "%s%s", i > 0 ? " " : "", quoted ?: item);
    }
    return g_string_free(text, FALSE);
}
