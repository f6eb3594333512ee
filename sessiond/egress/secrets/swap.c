#include "sessiond/egress/secrets/swap.h"

#include <string.h>

#include "sessiond/egress/http/form.h"

enum {
    MAX_OCCURRENCES = 16
};

static void splice_text(GString *text, size_t offset, size_t size, const char *replacement)
{
    g_string_insert(g_string_erase(text, (gssize)offset, (gssize)size), (gssize)offset,
                    replacement);
}

static bool swap_basic(GString *header, size_t offset, const char *placeholder, const char *value)
{
    size_t size;
    g_autofree guchar *decoded = g_base64_decode(header->str + offset, &size);
    g_autoptr(GString) pair = g_string_new_len((const char *)decoded, (gssize)size);
    size_t colon = strcspn(pair->str, ":");

    if (pair->str[colon] != ':' || strlen(pair->str) != size)
        return false;
    if (strcmp(pair->str + colon + 1, placeholder) == 0)
        splice_text(pair, colon + 1, strlen(placeholder), value);
    else if (colon == strlen(placeholder) && g_str_has_prefix(pair->str, placeholder))
        splice_text(pair, 0, colon, value);
    else
        return false;

    g_autofree char *encoded = g_base64_encode((const guchar *)pair->str, pair->len);
    splice_text(header, offset, header->len - offset, encoded);
    return true;
}

bool swap_header(struct head *head, const char *name, const char *placeholder, const char *value)
{
    if (head_count(head, name) != 1)
        return false;

    guint index = 0;
    while (!header_is(head_at(head, index), name))
        index++;

    GString *header = head_at(head, index)->value;
    size_t scheme = strcspn(header->str, " ");
    size_t offset = header->str[scheme] ? scheme + strspn(header->str + scheme, " ") : 0;
    if (strcmp(header->str + offset, placeholder) == 0) {
        splice_text(header, offset, strlen(placeholder), value);
        return true;
    }
    return g_ascii_strncasecmp(header->str, "Basic ", 6) == 0 &&
           swap_basic(header, offset, placeholder, value);
}

static bool json_field_is(const GString *body, const char *name, const char *text)
{
    g_autofree char *found = NULL;

    return form_read_json_field(body, name, &found) && g_strcmp0(found, text) == 0;
}

/* Writing the tree out again would change numbers and spacing. So each place where the placeholder
 * stands is tried, and the parser says which one is the field. */
static bool swap_json(GString *body, const char *name, const char *placeholder, const char *value)
{
    json_auto_t *string = json_string(value);
    g_autofree char *replacement = json_dumps(string, JSON_ENCODE_ANY);
    g_autofree char *quoted = g_strdup_printf("\"%s\"", placeholder);
    size_t offset = 0;

    if (!replacement || !json_field_is(body, name, placeholder))
        return false;
    for (int i = 0; i < MAX_OCCURRENCES; i++, offset++) {
        const char *found = strstr(body->str + offset, quoted);

        if (!found)
            break;
        offset = (size_t)(found - body->str);
        splice_text(body, offset, strlen(quoted), replacement);
        if (json_field_is(body, name, value))
            return true;
        splice_text(body, offset, strlen(replacement), quoted);
    }
    return false;
}

static const struct form_field *only_field(const GArray *fields, const char *name)
{
    const struct form_field *found = NULL;

    for (guint i = 0; fields && i < fields->len; i++) {
        if (strcmp(form_at(fields, i)->name, name) != 0)
            continue;
        if (found)
            return NULL;
        found = form_at(fields, i);
    }
    return found;
}

static bool swap_form(GString *text, const char *type, const char *name, const char *placeholder,
                      const char *value)
{
    g_autoptr(GArray) fields = form_read(text, type);
    const struct form_field *field = only_field(fields, name);
    bool multipart = form_kind(type) == FORM_MULTIPART;

    if (!field || strcmp(field->value, placeholder) != 0 ||
        (multipart && field->size != strlen(placeholder)))
        return false;

    g_autofree char *escaped =
        multipart ? g_strdup(value) : g_uri_escape_string(value, NULL, FALSE);
    g_autoptr(GString) swapped = g_string_new_len(text->str, (gssize)text->len);
    splice_text(swapped, field->offset, field->size, escaped);

    /* The sender chooses the boundary, and could choose one that cuts the value in two. */
    g_autoptr(GArray) after = form_read(swapped, type);
    const struct form_field *result = only_field(after, name);
    if (!result || strcmp(result->value, value) != 0)
        return false;
    splice_text(text, field->offset, field->size, escaped);
    return true;
}

static bool has_plain_body(const struct request *request)
{
    return request->body && head_count(request->head, "Content-Type") <= 1 &&
           !head_get(request->head, "Content-Encoding");
}

bool swap_field(struct request *request, const char *name, const char *placeholder,
                const char *value)
{
    const char *type = head_get(request->head, "Content-Type");

    if (strcmp(request->head->method, "GET") == 0)
        return request->query && swap_form(request->query, "application/x-www-form-urlencoded",
                                           name, placeholder, value);
    if (!has_plain_body(request))
        return false;
    if (form_kind(type) == FORM_JSON)
        return swap_json(request->body, name, placeholder, value);
    return swap_form(request->body, type, name, placeholder, value);
}

/* How often the field says `value`; negative if it ever says anything else, or cannot be read. */
static int count_agreeing(const GArray *fields, const char *name, const char *value)
{
    int count = 0;

    for (guint i = 0; fields && i < fields->len; i++) {
        const struct form_field *field = form_at(fields, i);

        if (g_ascii_strcasecmp(field->name, name) != 0)
            continue;
        if (strcmp(field->value, value) != 0)
            return -1;
        count += strcmp(field->name, name) == 0;
    }
    return fields ? count : -1;
}

bool swap_field_holds(const struct request *request, const char *name, const char *value)
{
    const char *type = head_get(request->head, "Content-Type");
    const GString *query = request->query;
    g_autoptr(GArray) asked = form_read_urlencoded(query ? query->str : "", query ? query->len : 0);
    int in_query = count_agreeing(asked, name + (*name == '?'), value);

    /* Some servers let a field of the body overrule the query. */
    if (*name == '?') {
        g_autoptr(GArray) fields = has_plain_body(request) ? form_read(request->body, type) : NULL;

        return in_query > 0 && (!fields || count_agreeing(fields, name + 1, value) >= 0);
    }
    if (!request->body || request->body->len == 0 || strcmp(request->head->method, "GET") == 0)
        return in_query > 0;
    if (in_query < 0 || !has_plain_body(request))
        return false;
    if (form_kind(type) == FORM_JSON)
        return json_field_is(request->body, name, value);

    g_autoptr(GArray) fields = form_read(request->body, type);
    return count_agreeing(fields, name, value) > 0;
}
