#include "sessiond/egress/approvals/redact.h"

#include <string.h>

#include "common/fields.h"
#include "common/text.h"
#include "sessiond/egress/http/form.h"

#define HIDDEN "[hidden]"

enum {
    MAX_URL = 4096,
    MAX_HEADER = 512,
    MAX_HEADERS = 64,
    FLAGS = G_REGEX_CASELESS | G_REGEX_RAW,
};

static bool is_sensitive(const char *name)
{
    static const char pattern[] =
        "pass(w|code|phrase)|pwd|secret|token|credential|cookie|authoriz|session|[cx]srf|cvv|cvc|"
        "(api|access|private).?key|(card|cc).?n(um|o)|(security|verification).?code|"
        "(^|[^a-z])(pass|pw|pin|t?otp|mfa|2fa|ssn|csc|auth|jwt)($|[^a-z])";
    static GRegex *regex;

    if (g_once_init_enter(&regex))
        g_once_init_leave(&regex, g_regex_new(pattern, (GRegexCompileFlags)FLAGS, 0, NULL));
    return g_regex_match(regex, name, 0, NULL);
}

static bool is_hidden(const struct secrets *secrets, const char *name, const char *value)
{
    return *value && is_sensitive(name) && !secrets_is_placeholder(secrets, value);
}

static void append_form(GString *out, const char *data, size_t size, const struct secrets *secrets)
{
    g_autoptr(GArray) fields = form_read_urlencoded(data, size);
    size_t copied = 0;

    if (!fields) {
        g_string_append_printf(out, "[a form of more than %d fields]", FORM_MAX_FIELDS);
        return;
    }
    for (guint i = 0; i < fields->len; i++) {
        const struct form_field *field = form_at(fields, i);

        if (!is_hidden(secrets, field->name, field->value))
            continue;
        g_string_append_len(out, data + copied, (gssize)(field->offset - copied));
        g_string_append(out, HIDDEN);
        copied = field->offset + field->size;
    }
    g_string_append_len(out, data + copied, (gssize)(size - copied));
}

/* Returns whether all of it is shown. */
static bool append_parts(GString *out, const struct request *request, const char *type,
                         const struct secrets *secrets)
{
    g_autoptr(GArray) fields = form_read(request->body, type);
    bool whole = fields != NULL;

    if (!fields)
        g_string_append(out, "[a multipart body that cannot be read]");
    for (guint i = 0; fields && i < fields->len && out->len <= REDACT_MAX_BODY; i++) {
        const struct form_field *field = form_at(fields, i);

        if (field->file_name) {
            g_string_append_printf(out, "%s=[file \"%s\", %zu bytes]\n", field->name,
                                   field->file_name, field->size);
            continue;
        }
        whole = whole && strlen(field->value) == field->size;
        g_string_append_printf(out, "%s=%s\n", field->name,
                               is_hidden(secrets, field->name, field->value) ? HIDDEN
                                                                             : field->value);
    }
    return whole;
}

static gboolean append_member(const GMatchInfo *match, GString *out, void *secrets)
{
    g_autofree char *whole = g_match_info_fetch(match, 0);
    g_autofree char *lead = g_match_info_fetch(match, 1);
    g_autofree char *name = g_match_info_fetch(match, 2);
    g_autofree char *value = g_match_info_fetch(match, 3);

    if (value && is_hidden(secrets, name, value))
        g_string_append_printf(out, "%s:\"" HIDDEN "\"", lead);
    else
        g_string_append(out, whole);
    return FALSE;
}

/* Works on the text, so that the reviewer sees the very numbers and repeated keys that are sent,
 * and JSON that is cut or broken is covered too. Every string is matched, to stay in step. */
static void append_text(GString *out, const char *text, const struct secrets *secrets)
{
    static const char member[] = "(\"((?:[^\"\\\\]++|\\\\.)*+)\"\\s*)"
                                 "(?::\\s*(?|\"((?:[^\"\\\\]++|\\\\.)*+)\"?|([-0-9][-+.0-9e]*)))?";
    g_autoptr(GRegex) regex = g_regex_new(member, (GRegexCompileFlags)FLAGS, 0, NULL);
    g_autofree char *clean =
        g_regex_replace_eval(regex, text, -1, 0, 0, append_member, (void *)secrets, NULL);

    g_string_append(out, clean ?: "[text that cannot be shown]");
}

static bool append_body(GString *out, const struct request *request, const struct secrets *secrets)
{
    const char *type = head_get(request->head, "Content-Type");
    const GString *body = request->body;
    size_t shown = MIN(body->len, REDACT_MAX_BODY);
    g_autofree char *text = g_strndup(body->str, shown);

    if (body->len > 0 && form_kind(type) == FORM_MULTIPART)
        return append_parts(out, request, type, secrets);
    if (strlen(text) < shown || head_get(request->head, "Content-Encoding")) {
        g_string_append_printf(out, "[%zu bytes that are not text]", body->len);
        return false;
    }
    /* A script that posts a string sends a form as plain text. */
    if ((form_kind(type) == FORM_URLENCODED && !strchr("{[", *text)) ||
        g_regex_match_simple("^[\\w.%+-]+=", text, (GRegexCompileFlags)FLAGS, 0))
        append_form(out, text, shown, secrets);
    else
        append_text(out, text, secrets);
    return shown == body->len;
}

static json_t *cut_json(const char *text, size_t limit)
{
    g_autofree char *cut = text_cut(text, limit);

    return json_sprintf("%s%s", cut, strlen(text) > limit ? "…" : "");
}

static json_t *redact_header(const struct header *header, const struct secrets *secrets)
{
    const char *value = header->value->str;
    const char *space = strchr(value, ' ');
    size_t query = strcspn(value, "?");

    if (header_is(header, "Referer") && value[query]) {
        g_autoptr(GString) url = g_string_new_len(value, (gssize)query + 1);

        append_form(url, value + query + 1, header->value->len - query - 1, secrets);
        return cut_json(url->str, MAX_HEADER);
    }
    if (is_hidden(secrets, header->name->str, space && space[1] ? space + 1 : value))
        return json_string(HIDDEN);
    return cut_json(value, MAX_HEADER);
}

static json_t *redact_headers(const struct head *head, const struct secrets *secrets)
{
    json_t *headers = json_object();

    for (guint i = 0; i < MIN(head->headers->len, MAX_HEADERS); i++) {
        g_autofree char *name = text_cut(head_at(head, i)->name->str, MAX_HEADER);
        json_auto_t *value = redact_header(head_at(head, i), secrets);
        const char *before = get_text(headers, name);

        json_object_set_new(
            headers, name,
            json_sprintf("%s%s%s", before ?: "", before ? ", " : "", json_string_value(value)));
    }
    if (head->headers->len > MAX_HEADERS)
        json_object_set_new(headers, "…",
                            json_sprintf("%u more headers", head->headers->len - MAX_HEADERS));
    return headers;
}

json_t *redact_request(const struct request *request, const struct secrets *secrets)
{
    g_autoptr(GString) url = g_string_new(request->tls ? "https://" : "http://");
    g_autoptr(GString) body = g_string_new(NULL);
    bool whole = append_body(body, request, secrets) && body->len <= REDACT_MAX_BODY;
    char host[HOST_MAX_TEXT];

    g_string_append(url, host_format(&request->destination->host, request->tls ? 443 : 80, host));
    g_string_append(url, request->path);
    if (request->query)
        append_form(g_string_append_c(url, '?'), request->query->str, request->query->len, secrets);
    return json_pack(
        "{s:s, s:o, s:s, s:o, s:o, s:o, s:I, s:b, s:b}", "method", request->head->method, "url",
        cut_json(url->str, MAX_URL), "host", host, "path", cut_json(request->path, MAX_URL),
        "headers", redact_headers(request->head, secrets), "body",
        cut_json(body->str, REDACT_MAX_BODY), "body_size", (json_int_t)request->body->len,
        "body_truncated", !whole, "websocket", request->websocket);
}
