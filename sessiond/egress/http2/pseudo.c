#include "sessiond/egress/http2/pseudo.h"

#include <string.h>

#include "common/fields.h"

bool pseudo_receive(struct head *head, const uint8_t *name, size_t name_size, const uint8_t *value,
                    size_t value_size)
{
    g_autofree char *key = g_strndup((const char *)name, name_size);
    g_autofree char *text = g_strndup((const char *)value, value_size);

    if (strlen(key) < name_size || !head_is_token(key + (*key == ':')) ||
        strcspn(text, "\r\n") < value_size)
        return false;
    g_strstrip(text);
    /* Each cookie may come as a field of its own, to compress better. */
    for (guint i = 0; strcmp(key, "cookie") == 0 && i < head->headers->len; i++) {
        if (header_is(head_at(head, i), key)) {
            g_string_append_printf(head_at(head, i)->value, "; %s", text);
            return true;
        }
    }
    head_add(head, key, text);
    return true;
}

static void remove_pseudo_headers(struct head *head)
{
    for (guint i = head->headers->len; i > 0; i--)
        if (*head_at(head, i - 1)->name->str == ':')
            g_array_remove_index(head->headers, i - 1);
}

/* Some small servers know a header only in its usual spelling. */
static void capitalize(GString *name)
{
    if (g_str_has_prefix(name->str, "sec-ch-"))
        return;
    if (strcmp(name->str, "soapaction") == 0)
        g_string_assign(name, "SOAPAction");
    for (size_t i = 0; i < name->len; i++)
        if (i == 0 || name->str[i - 1] == '-')
            name->str[i] = g_ascii_toupper(name->str[i]);
}

bool pseudo_finish_request(struct head *head, bool whole_url)
{
    g_autofree char *authority = g_strdup(head_get(head, ":authority"));
    const char *host = head_get(head, "Host");

    head->method = g_strdup(head_get(head, ":method") ?: "");
    if (whole_url)
        g_string_printf(head->line, "%s://%s", head_get(head, ":scheme") ?: "",
                        authority ?: host ?: "");
    g_string_append(head->line, head_get(head, ":path") ?: "");
    if (authority && g_strcmp0(host, authority) != 0) {
        struct header first = { g_string_new("host"), g_string_new(authority) };

        g_array_prepend_val(head->headers, first);
    }
    remove_pseudo_headers(head);
    for (guint i = 0; i < head->headers->len; i++)
        capitalize(head_at(head, i)->name);
    return head_is_method(head->method) && head_is_target(head->line->str) &&
           !head_has_lookalike(head, "Content-Length") && !head_get(head, "Transfer-Encoding") &&
           (head_length(head) >= 0 || !head_get(head, "Content-Length"));
}

bool pseudo_finish_response(struct head *head)
{
    guint64 status = 0;
    bool valid =
        g_ascii_string_to_unsigned(head_get(head, ":status") ?: "", 10, 1, G_MAXINT, &status, NULL);

    head->status = (int)status;
    remove_pseudo_headers(head);
    return valid;
}

static void clear_field(void *data)
{
    nghttp2_nv *field = data;

    g_free(field->name);
    g_free(field->value);
}

static GArray *new_fields(void)
{
    GArray *fields = g_array_new(FALSE, FALSE, sizeof(nghttp2_nv));

    g_array_set_clear_func(fields, clear_field);
    return fields;
}

/* One control character would cost the whole message, which it does not in HTTP/1. */
static void add(GArray *fields, const char *name, const char *value)
{
    char *text = g_strdup(value);

    for (char *at = text; *at; at++)
        if (g_ascii_iscntrl(*at) && *at != '\t')
            *at = ' ';

    nghttp2_nv field = { (uint8_t *)g_ascii_strdown(name, -1), (uint8_t *)text, strlen(name),
                         strlen(g_strstrip(text)), NGHTTP2_NV_FLAG_NONE };
    g_array_append_val(fields, field);
}

static void add_cookies(GArray *fields, const char *value)
{
    g_auto(GStrv) cookies = g_strsplit(value, "; ", -1);

    for (char **each = cookies; *each; each++)
        add(fields, "cookie", *each);
}

static GArray *add_headers(GArray *fields, const struct head *head)
{
    const char *const *connections_own = NAMES("connection", "keep-alive", "proxy-connection",
                                               "transfer-encoding", "upgrade", "host");

    for (guint i = 0; i < head->headers->len; i++) {
        g_autofree char *name = g_ascii_strdown(head_at(head, i)->name->str, -1);
        const char *value = head_at(head, i)->value->str;

        if (strcmp(name, "cookie") == 0)
            add_cookies(fields, value);
        else if (*name != ':' && !g_strv_contains(connections_own, name) &&
                 (strcmp(name, "te") != 0 || strcmp(value, "trailers") == 0))
            add(fields, name, value);
    }
    return fields;
}

GArray *pseudo_fields_of_request(const struct head *head, bool tls, const char *target)
{
    GArray *fields = new_fields();

    add(fields, ":method", head->method);
    add(fields, ":authority", head_get(head, "Host"));
    add(fields, ":scheme", tls ? "https" : "http");
    add(fields, ":path", target);
    return add_headers(fields, head);
}

GArray *pseudo_fields_of_response(const struct head *head)
{
    g_autofree char *status = g_strdup_printf("%03d", head->status);
    GArray *fields = new_fields();

    if (head->status > 0)
        add(fields, ":status", status);
    return add_headers(fields, head);
}
