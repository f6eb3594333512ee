#include "common/failure.h"

#include <string.h>

#include "common/text.h"

void failure_set(struct failure *failure, int status, const char *code, const char *format, ...)
{
    g_autofree char *whole = TEXT_FORMAT(format);
    g_autofree char *message = text_cut(whole, sizeof(failure->message) - 1);
    g_autofree char *short_code = text_cut(code, sizeof(failure->code) - 1);

    failure->status = status;
    g_strlcpy(failure->code, short_code, sizeof(failure->code));
    g_strlcpy(failure->message, message, sizeof(failure->message));
}

int fail_errno(struct failure *failure, int error, const char *format, ...)
{
    g_autofree char *context = TEXT_FORMAT(format);

    failure_set(failure, 500, "internal", "%s: %s", context, strerror(-error));
    return error;
}

json_t *failure_json(const struct failure *failure)
{
    return json_pack("{s:s, s:s}", "code", failure->code, "message", failure->message);
}

json_t *failure_for_peer(const struct failure *failure)
{
    json_t *json = failure_json(failure);

    json_object_set_new(json, "status", json_integer(failure->status));
    return json;
}

void failure_from_json(struct failure *failure, const json_t *json)
{
    json_int_t status = json_integer_value(json_object_get(json, "status"));

    failure_set(failure, status >= 400 && status <= 599 ? (int)status : 500,
                json_string_value(json_object_get(json, "code")) ?: "internal", "%s",
                json_string_value(json_object_get(json, "message")) ?: "no reason was given");
}
