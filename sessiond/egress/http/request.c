#include "sessiond/egress/http/request.h"

#include <string.h>

#include "common/fields.h"
#include "sessiond/egress/http/form.h"
#include "sessiond/egress/http/path.h"

char *request_target(const struct request *request)
{
    return g_strconcat(request->path, request->query ? "?" : "",
                       request->query ? request->query->str : NULL, NULL);
}

bool request_overrides_path(const struct request *request)
{
    return head_get(request->head, "X-Original-URL") || head_get(request->head, "X-Rewrite-URL");
}

static bool has_two_types(const struct request *request)
{
    return head_count(request->head, "Content-Type") > 1;
}

bool request_is_ambiguous(const struct request *request)
{
    return path_is_ambiguous(request->path) || request_overrides_path(request) ||
           has_two_types(request);
}

static bool claims(const struct request *request, const char *claimed, const char *method)
{
    return method ? strcasestr(claimed, method) != NULL
                  : g_ascii_strcasecmp(claimed, request->head->method) != 0;
}

/* Fields that could not be read might claim anything. PHP reads ".method" as "_method". */
static bool fields_claim(const struct request *request, const GArray *fields, const char *method)
{
    for (guint i = 0; fields && i < fields->len; i++) {
        const struct form_field *field = form_at(fields, i);
        const char *name = field->name + strspn(field->name, " ");

        if ((*name == '_' || *name == '.') && g_ascii_strcasecmp(name + 1, "method") == 0 &&
            claims(request, field->value, method))
            return true;
    }
    return !fields;
}

static bool body_claims(const struct request *request, const char *method)
{
    const char *type = head_get(request->head, "Content-Type");
    enum form_kind kind = form_kind(type);
    const GString *body = request->body;

    if (kind == FORM_URLENCODED || kind == FORM_MULTIPART) {
        g_autoptr(GArray) fields = form_read(body, type);

        return fields_claim(request, fields, method);
    }
    if (kind != FORM_JSON)
        return false;

    g_autofree char *claimed = NULL;
    if (form_read_json_field(body, "_method", &claimed))
        return claimed && claims(request, claimed, method);
    /* The server's parser may take what ours does not. */
    if (memmem(body->str, body->len, "_method\"", 8))
        return true;

    /* Rack reads a body without a type as a form. */
    g_autoptr(GArray) fields = type ? NULL : form_read_urlencoded(body->str, body->len);
    return fields && fields_claim(request, fields, method);
}

bool request_overrides_method(const struct request *request, const char *method)
{
    for (guint i = 0; i < request->head->headers->len; i++) {
        const struct header *header = head_at(request->head, i);

        if ((header_is(header, "X-HTTP-Method-Override") || header_is(header, "X-HTTP-Method") ||
             header_is(header, "X-Method-Override")) &&
            claims(request, header->value->str, method))
            return true;
    }
    if (request->query) {
        g_autoptr(GArray) fields = form_read_urlencoded(request->query->str, request->query->len);

        if (fields_claim(request, fields, method))
            return true;
    }
    /* Read as its other type, the body might claim anything. */
    return has_two_types(request) ||
           (request->body && request->body->len > 0 && body_claims(request, method));
}

bool request_may_write(const struct request *request)
{
    return !g_strv_contains(NAMES("GET", "HEAD", "OPTIONS"), request->head->method) ||
           request_overrides_method(request, NULL);
}

void binding_init(struct binding *binding, const json_t *entry)
{
    const char *host = get_text(entry, "host");
    const char *method = get_text(entry, "method");

    *binding = (struct binding){ .any_host = !host,
                                 .method = g_strcmp0(method, "*") == 0 ? NULL : g_strdup(method),
                                 .path = g_strdup(get_text(entry, "path")) };
    if (host)
        rule_parse(host, &binding->host);
}

void binding_clear(struct binding *binding)
{
    g_clear_pointer(&binding->method, g_free);
    g_clear_pointer(&binding->path, g_free);
}

bool binding_has_host(const struct binding *binding, const struct destination *destination)
{
    return binding->any_host || destination_matches(destination, &binding->host);
}

bool binding_matches_exactly(const struct binding *binding, const struct request *request)
{
    if (!rule_matches(&binding->host, &request->destination->host) || has_two_types(request) ||
        (binding->path &&
         (request_overrides_path(request) || !path_matches_exactly(binding->path, request->path))))
        return false;
    return !binding->method || (strcmp(binding->method, request->head->method) == 0 &&
                                !request_overrides_method(request, NULL));
}
