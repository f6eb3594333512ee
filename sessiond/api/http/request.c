#include "sessiond/api/http/request.h"

#include <string.h>

#include "common/fields.h"
#include "common/text.h"

const char *request_header(const struct request *request, const char *name)
{
    return MHD_lookup_connection_value(request->connection, MHD_HEADER_KIND, name);
}

int request_socket(const struct request *request)
{
    return MHD_get_connection_info(request->connection, MHD_CONNECTION_INFO_CONNECTION_FD)
        ->connect_fd;
}

json_t *request_retry_key(const struct request *request)
{
    const struct caller *caller = &request->caller;
    const char *key = request_header(request, "Idempotency-Key");

    if (!key || !*key)
        return NULL;

    g_autofree char *scoped =
        g_strdup_printf("%s %s %u %s %s", role_name(caller->role),
                        get_text(caller->launcher, "id") ?: "", caller->serial, request->path, key);
    g_autofree char *key_digest = text_sha256(scoped);
    g_autofree char *body = json_dumps(request->body, JSON_COMPACT | JSON_SORT_KEYS);
    /* Keyed with the Idempotency-Key, so that a digest on disk confirms no guessed secret.
     */
    g_autofree char *body_digest = g_compute_hmac_for_string(
        G_CHECKSUM_SHA256, (const guchar *)scoped, strlen(scoped), body, -1);

    return json_pack("{s:s, s:s}", "key", key_digest, "body", body_digest);
}

void respond(struct request *request, unsigned status, const char *type,
             struct MHD_Response *response)
{
    g_assert(!request->response && response);
    request->response = response;
    request->status = status;
    if (type)
        respond_header(request, "Content-Type", type);
}

void respond_bytes(struct request *request, unsigned status, const char *type, GBytes *content)
{
    size_t size = 0;
    const void *data = content ? g_bytes_get_data(content, &size) : NULL;

    respond(request, status, type,
            MHD_create_response_from_buffer_with_free_callback_cls(
                size, (void *)data, (MHD_ContentReaderFreeCallback)g_bytes_unref,
                content ? g_bytes_ref(content) : NULL));
}

void respond_json(struct request *request, unsigned status, json_t *body)
{
    char *text = json_dumps(body, JSON_COMPACT);
    size_t size = strlen(text);

    text[size] = '\n';
    json_decref(body);

    g_autoptr(GBytes) content = g_bytes_new_take(text, size + 1);
    respond_bytes(request, status, "application/json", content);
}

void respond_failure(struct request *request, const struct failure *failure)
{
    respond_json(request, (unsigned)failure->status,
                 json_pack("{s:o}", "error", failure_json(failure)));
    g_strlcpy(request->refusal, failure->code, sizeof(request->refusal));
    if (failure->status == 401)
        respond_header(request, "WWW-Authenticate", "Bearer");
    if (failure->status == 503)
        respond_header(request, "Retry-After", "5");
    if (strcmp(failure->code, "rate_limited") == 0)
        respond_header(request, "Retry-After", "1");
}

void respond_error(struct request *request, int status, const char *code, const char *format, ...)
{
    g_autofree char *text = TEXT_FORMAT(format);
    struct failure failure;

    failure_set(&failure, status, code, "%s", text);
    respond_failure(request, &failure);
}

void respond_header(struct request *request, const char *name, const char *value)
{
    MHD_add_response_header(request->response, name, value);
}

void respond_as_attachment(struct request *request, const char *name)
{
    g_autofree char *escaped = g_uri_escape_string(name, NULL, FALSE);
    g_autofree char *value = g_strconcat("attachment; filename*=UTF-8''", escaped, NULL);

    respond_header(request, "Content-Disposition", value);
}
