#include "common/log.h"

#include <stdlib.h>
#include <string.h>

#include "common/clock.h"
#include "common/io.h"
#include "common/text.h"

static void write_line(const char *level, const char *text)
{
    const char *style = getenv("MAYFLY_LOG");
    g_autofree char *line = NULL;

    if (style && strcmp(style, "json") == 0) {
        json_auto_t *entry =
            json_pack("{s:o, s:s, s:s, s:o}", "time", clock_json(clock_wall_ms()), "level", level,
                      "program", program_invocation_short_name, "message", text_json(text));
        g_autofree char *encoded = json_dumps(entry, JSON_COMPACT);

        line = g_strconcat(encoded, "\n", NULL);
    } else {
        g_autofree char *printable = text_printable(text);

        line = g_strdup_printf("%s: %s: %s\n", program_invocation_short_name, level, printable);
    }
    (void)io_write_all(STDERR_FILENO, line, strlen(line));
}

void log_info(const char *format, ...)
{
    g_autofree char *text = TEXT_FORMAT(format);

    write_line("info", text);
}

void log_warning(const char *format, ...)
{
    g_autofree char *text = TEXT_FORMAT(format);

    write_line("warning", text);
}

int log_errno(int error, const char *format, ...)
{
    g_autofree char *context = TEXT_FORMAT(format);
    g_autofree char *text = g_strdup_printf("%s: %s", context, strerror(-error));

    write_line("error", text);
    return error;
}
