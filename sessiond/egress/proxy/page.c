#include "sessiond/egress/proxy/page.h"

#include <http_parser.h>
#include <string.h>

static const char style[] =
    ":root{color-scheme:light dark}"
    "body{font:18px/1.5 system-ui,sans-serif;max-width:38em;margin:16vh auto 0;padding:0 1.5em}"
    "h1{font-size:1.6em;line-height:1.2}p{overflow-wrap:anywhere}small{opacity:.7}";

static const char *title(const struct failure *failure)
{
    if (failure->status >= 500)
        return "This site could not be reached";
    if (g_str_has_prefix(failure->code, "approval_"))
        return "This request was not approved";
    return failure->status == 403 ? "Blocked by the session's network policy"
                                  : "This request was not sent";
}

void page_send(struct stream *client, const struct failure *failure, bool head_only)
{
    g_autofree char *line = g_strdup(failure->message);
    g_autofree char *html = g_markup_printf_escaped(
        "<!doctype html><html lang=\"en\"><meta charset=\"utf-8\"><title>%s</title>"
        "<style>%s</style><h1>%s</h1><p>%s</p><p><small>Mayfly: %s</small></p>\n",
        title(failure), style, title(failure), failure->message, failure->code);

    for (char *at = line; *at; at++)
        if (!g_ascii_isprint(*at))
            *at = '?';

    g_autofree char *response = g_strdup_printf(
        "HTTP/1.1 %d %s\r\nMayfly-%s: %s\r\nContent-Type: text/html; charset=utf-8\r\n"
        "Content-Security-Policy: default-src 'none'; style-src 'unsafe-inline'\r\n"
        "Cache-Control: no-store\r\nContent-Length: %zu\r\nConnection: close\r\n\r\n%s",
        failure->status, http_status_str((enum http_status)failure->status),
        failure->status >= 500 ? "Failed" : "Refused", line, strlen(html), head_only ? "" : html);
    stream_write(client, response, strlen(response));
}
