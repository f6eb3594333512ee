#include "sessiond/egress/http/parse.h"

#include <errno.h>
#include <string.h>

#define BLANKS " \t"

static char *trim(char *text)
{
    size_t length = strlen(text += strspn(text, BLANKS));

    while (length > 0 && strchr(BLANKS, text[length - 1]))
        text[--length] = '\0';
    return text;
}

/* Cuts the next line that is not empty out of `*rest`. A CR alone ends one too. */
static char *next_line(char **rest)
{
    char *line = *rest + strspn(*rest, "\r\n");
    char *end = line + strcspn(line, "\r\n");

    *rest = end + (*end != '\0');
    *end = '\0';
    return *line ? line : NULL;
}

/* Servers disagree on whether "Content-Length : 1" is a length. */
static bool must_be_exact(const char *name)
{
    return g_ascii_strcasecmp(name, "Content-Length") == 0 ||
           g_ascii_strcasecmp(name, "Transfer-Encoding") == 0 ||
           g_ascii_strcasecmp(name, "Host") == 0;
}

static bool add_header(struct head *head, char *line, bool strict)
{
    char *colon = strchr(line, ':');

    if (!colon || strchr(BLANKS ":", *line))
        return false;

    bool spaced = strchr(BLANKS, colon[-1]);
    *colon = '\0';
    if (!head_is_token(trim(line)) || (strict && spaced && must_be_exact(line)))
        return false;
    head_add(head, line, trim(colon + 1));
    return true;
}

/* A line that is no header is an error if `strict`, and is otherwise skipped. */
static int add_headers(struct head *head, char *rest, guint most, bool strict)
{
    bool after_header = false;

    for (char *line; (line = next_line(&rest));) {
        if (after_header && strchr(BLANKS, *line)) {
            GString *value = head_at(head, head->headers->len - 1)->value;
            const char *more = trim(line);

            g_string_append(g_string_append(value, *more && value->len ? " " : ""), more);
            continue;
        }
        after_header = add_header(head, line, strict);
        if (!after_header && strict)
            return -EBADMSG;
        if (head->headers->len > most)
            return -EMSGSIZE;
    }
    return 0;
}

static bool has_lone_cr(const char *text)
{
    while ((text = strchr(text, '\r')))
        if (*++text != '\n')
            return true;
    return false;
}

int parse_request(char *text, struct head *head, bool *old_version)
{
    char *line = has_lone_cr(text) ? NULL : next_line(&text);
    const char *method = strsep(&line, " ");
    const char *target = strsep(&line, " ");

    if (!line || !head_is_method(method) || !head_is_target(target) ||
        (strcmp(line, "HTTP/1.1") != 0 && strcmp(line, "HTTP/1.0") != 0))
        return -EBADMSG;
    *old_version = g_str_has_suffix(line, "0");
    head->method = g_strdup(method);
    g_string_assign(head->line, target);
    return add_headers(head, text, HEAD_MAX_REQUEST_HEADERS, true);
}

static bool is_old_version(const char *line)
{
    const char *dot = strchr(line, '.');

    return line[4] != '/' || !dot || !g_ascii_isdigit(line[5]) || !g_ascii_isdigit(dot[1]) ||
           line[5] == '0' || (line[5] == '1' && dot[1] == '0');
}

int parse_response(char *text, struct head *head, bool *old_version)
{
    char *line = next_line(&text);

    if (!line || g_ascii_strncasecmp(line, "HTTP", 4) != 0)
        return -EBADMSG;
    *old_version = is_old_version(line);
    line += strcspn(line, " ");
    line += strspn(line, " ");
    head->status = 200;
    if (g_ascii_isdigit(*line)) {
        guint64 status = g_ascii_strtoull(line, &line, 10);

        head->status = (int)MIN(status, G_MAXINT);
        g_string_assign(head->line, trim(line));
    }
    return add_headers(head, text, HEAD_MAX_RESPONSE_HEADERS, false);
}
