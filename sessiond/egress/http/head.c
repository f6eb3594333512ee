#include "sessiond/egress/http/head.h"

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
    g_clear_pointer(&head->headers, g_array_unref);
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

void head_append_headers(const struct head *head, GString *out)
{
    for (guint i = 0; i < head->headers->len; i++)
        g_string_append_printf(out, "%s: %s\r\n", head_at(head, i)->name->str,
                               head_at(head, i)->value->str);
    g_string_append(out, "\r\n");
}
