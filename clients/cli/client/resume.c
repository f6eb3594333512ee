#include "clients/cli/client/resume.h"

#include <poll.h>

#include "clients/cli/client/daemon.h"
#include "clients/cli/shell/output.h"
#include "common/clock.h"
#include "common/fields.h"

enum {
    RESTART_S = 60,
    USUAL_QUESTION_S = 600,
    LOOK_MS = 250,
    START_AFTER_MS = 5000, /* whoever stopped it may be about to start it, with their options */
};

int64_t resume_patience_s(const json_t *actions)
{
    int64_t longest = RESTART_S;

    for (size_t i = 0; i < json_array_size(actions); i++) {
        const json_t *action = json_array_get(actions, i);
        int64_t timeout_s = get_int(action, "timeout_s") ?: USUAL_QUESTION_S;

        if (g_strcmp0(get_text(action, "type"), "ask_human") == 0)
            longest = MAX(longest, timeout_s);
    }
    return longest;
}

bool resume_is_gateway_failure(const struct failure *failure)
{
    return failure->status == SOUP_STATUS_BAD_GATEWAY &&
           g_strv_contains(NAMES("host_unreachable", "not_mayfly"), failure->code);
}

static json_t *ask_session(struct client *client, const char *key, bool start,
                           struct failure *failure)
{
    g_autofree char *url = NULL;
    g_autofree char *token = NULL;

    if (daemon_find(start, &url, &token, failure) < 0)
        return NULL;
    client_move(client, url);

    g_autoptr(SoupMessage) message = client_message(client, "GET", "/caller");
    soup_message_headers_replace(soup_message_get_request_headers(message), "Idempotency-Key", key);

    g_autoptr(GInputStream) body = client_send(client, message, failure);
    return body ? client_read_json(body, failure) : NULL;
}

bool resume_await(struct client *client, const char *key, int64_t patience_s, bool start,
                  bool *resumable)
{
    int64_t began_ms = clock_ms();
    struct failure failure = { .status = SOUP_STATUS_SERVICE_UNAVAILABLE };

    remark("The daemon has gone. Waiting for it to come back.");
    while (SOUP_STATUS_IS_SERVER_ERROR(failure.status) &&
           clock_ms() < began_ms + patience_s * 1000 &&
           !g_cancellable_is_cancelled(g_cancellable_get_current())) {
        poll(NULL, 0, LOOK_MS); /* nothing tells of a remote daemon's return */

        json_auto_t *reply =
            ask_session(client, key, start && clock_ms() > began_ms + START_AFTER_MS, &failure);
        *resumable = get_bool(reply, "resumable");
        if (reply)
            return true;
    }
    return false;
}
