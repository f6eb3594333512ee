#include "sessiond/egress/http/head.h"

#include <string.h>

static void clear_header(void *data)
{
    struct header *header = data;

    g_string_free(header->name, TRUE);
    g_string_free(header->value, TRUE);
}

void head_init(struct head *head)
{
    *head = (struct head){ .line = g_string_new(NULL),
                           .headers = g_array_new(FALSE, FALSE, sizeof(struct header)) };
    g_array_set_clear_func(head->headers, clear_header);
}

void head_clear(struct head *head)
{
    if (head->line)
        g_string_free(g_steal_pointer(&head->line), TRUE);
    g_clear_pointer(&head->method, g_free);
    g_clear_pointer(&head->headers, g_array_unref);
}

void head_move(struct head *to, struct head *from)
{
    head_clear(to);
    *to = *from;
    head_init(from);
}

static char fold(char c)
{
    return c == '_' ? (char)'-' : g_ascii_tolower(c);
}

bool header_is(const struct header *header, const char *name)
{
    const char *ours = header->name->str;

    while (*ours && fold(*ours) == fold(*name)) {
        ours++;
        name++;
    }
    return !*ours && !*name;
}

const char *head_get(const struct head *head, const char *name)
{
    for (guint i = 0; i < head->headers->len; i++)
        if (header_is(head_at(head, i), name))
            return head_at(head, i)->value->str;
    return NULL;
}

guint head_count(const struct head *head, const char *name)
{
    guint count = 0;

    for (guint i = 0; i < head->headers->len; i++)
        count += header_is(head_at(head, i), name);
    return count;
}

void head_add(struct head *head, const char *name, const char *value)
{
    struct header header = { g_string_new(name), g_string_new(value) };

    g_array_append_val(head->headers, header);
}

static void remove_from(struct head *head, guint first, const char *name)
{
    for (guint i = head->headers->len; i > first; i--)
        if (header_is(head_at(head, i - 1), name))
            g_array_remove_index(head->headers, i - 1);
}

void head_set(struct head *head, const char *name, const char *value)
{
    for (guint i = 0; i < head->headers->len; i++) {
        if (g_ascii_strcasecmp(head_at(head, i)->name->str, name) == 0) {
            g_string_assign(head_at(head, i)->value, value);
            remove_from(head, i + 1, name);
            return;
        }
    }
    head_add(head, name, value);
}

void head_remove(struct head *head, const char *name)
{
    remove_from(head, 0, name);
}

gint64 head_length(const struct head *head)
{
    guint64 length;

    return head_count(head, "Content-Length") == 1 &&
                   g_ascii_string_to_unsigned(head_get(head, "Content-Length"), 10, 0, G_MAXINT64,
                                              &length, NULL)
               ? (gint64)length
               : -1;
}

void head_set_length(struct head *head, gint64 length)
{
    g_autofree char *text = g_strdup_printf("%" G_GINT64_FORMAT, length);

    if (length < 0)
        head_remove(head, "Content-Length");
    else
        head_set(head, "Content-Length", text);
}

GStrv head_list(const struct head *head, const char *name)
{
    g_autoptr(GStrvBuilder) list = g_strv_builder_new();

    for (guint i = 0; i < head->headers->len; i++) {
        if (g_ascii_strcasecmp(head_at(head, i)->name->str, name) != 0)
            continue;

        g_auto(GStrv) values = g_strsplit(head_at(head, i)->value->str, ",", -1);
        for (char **each = values; *each; each++)
            if (*g_strstrip(*each))
                g_strv_builder_add(list, *each);
    }
    return g_strv_builder_end(list);
}

bool head_lists(const struct head *head, const char *name, const char *value)
{
    g_auto(GStrv) values = head_list(head, name);

    for (char **each = values; *each; each++)
        if (g_ascii_strcasecmp(*each, value) == 0)
            return true;
    return false;
}

bool head_has_lookalike(const struct head *head, const char *name)
{
    for (guint i = 0; i < head->headers->len; i++)
        if (header_is(head_at(head, i), name) && strchr(head_at(head, i)->name->str, '_'))
            return true;
    return false;
}

bool head_is_token(const char *text)
{
    for (const char *at = text; *at; at++)
        if (!g_ascii_isalnum(*at) && !strchr("!#$%&'*+-.^_`|~", *at))
            return false;
    return *text != '\0';
}

bool head_is_method(const char *text)
{
    return head_is_token(text) && strlen(text) <= HEAD_MAX_METHOD;
}

bool head_is_target(const char *text)
{
    for (const char *at = text; *at; at++)
        if (*at == ' ' || g_ascii_iscntrl(*at))
            return false;
    return *text != '\0';
}

void head_append_headers(const struct head *head, GString *out)
{
    for (guint i = 0; i < head->headers->len; i++)
        g_string_append_printf(out, "%s: %s\r\n", head_at(head, i)->name->str,
                               head_at(head, i)->value->str);
    g_string_append(out, "\r\n");
}
