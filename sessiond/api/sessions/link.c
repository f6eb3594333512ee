#include "sessiond/api/sessions/link.h"

#include <poll.h>

#include "common/fields.h"
#include "common/text.h"
#include "sessiond/api/host/host.h"
#include "sessiond/api/host/registry.h"
#include "sessiond/state/ending.h"

json_t *link_call_key(const struct request *request, const char *fallback)
{
    const char *given = request_header(request, "Idempotency-Key");
    const char *key = given && *given ? given : fallback;

    if (!key)
        return NULL;

    g_autofree char *token = caller_key(&request->caller);
    g_autofree char *scoped = g_strjoin(" ", token, key, NULL);
    g_autofree char *digest = text_sha256(scoped);
    return json_string(digest);
}

json_t *link_arguments(const struct request *request)
{
    const struct caller *caller = &request->caller;

    return json_pack("{s:{s:s, s:I, s:s*, s:O*}, s:O*, s:O, s:s, s:o*}", "caller", "role",
                     role_name(caller->role), "serial", (json_int_t)caller->serial, "name",
                     get_text(caller->launcher, "name"), "ceiling",
                     json_object_get(caller->launcher, "ceiling"), "body", request->body, "query",
                     request->query, "item", request->item, "call_key",
                     link_call_key(request, NULL));
}

/* The keeper has ended, or is about to: its receipt says why. */
static int explain_loss(const char *session, struct failure *failure)
{
    registry_await_end(session);

    json_auto_t *ending = ending_read(host.state_fd, session);
    if (ending)
        return ending_explain(ending, failure);
    return refuse(failure, 410, "closed", "the session's keeper ended, and left no receipt");
}

int link_open(const char *session, const char *op, struct message message, struct failure *failure)
{
    AUTO_CLOSE int link = keeper_socket_connect(host.state_fd, session);

    json_object_set_new(message.body, "operation", json_string(op));
    message.body = json_pack("{s:i, s:s, s:o}", "id", 1, "op", "request", "args", message.body);
    if (link < 0 && link != -ENOENT && link != -ECONNREFUSED) {
        message_clear(&message);
        return fail_errno(failure, link, "cannot reach the session's keeper");
    }
    if (link < 0)
        message_clear(&message);
    if (link < 0 || wire_send(link, message) < 0)
        return explain_loss(session, failure);
    return take_fd(&link);
}

void link_report_leaving(int link)
{
    wire_send(link, MESSAGE(json_pack("{s:s, s:{}}", "op", "left", "args")));
}

int link_await(int link, const char *session, int client, struct message *answer,
               struct failure *failure)
{
    struct pollfd watched[] = { { link, POLLIN, 0 }, { client, POLLRDHUP, 0 } };
    AUTO_MESSAGE struct message frame = { 0 };

    if (TEMP_FAILURE_RETRY(poll(watched, 2, -1)) < 0 || !watched[0].revents) {
        link_report_leaving(link);
        return refuse(failure, 400, "client_gone", "the client closed its connection");
    }
    if (wire_receive(link, &frame) < 0)
        return explain_loss(session, failure);

    json_auto_t *envelope = g_steal_pointer(&frame.body);
    frame.body = json_incref(json_object_get(envelope, "result"));
    if (!frame.body) {
        failure_from_json(failure, json_object_get(envelope, "error"));
        return -EINVAL;
    }
    *answer = message_take(&frame);
    return 0;
}

int link_call(const char *session, const char *op, json_t *arguments, int client,
              struct message *answer, struct failure *failure)
{
    AUTO_CLOSE int link = link_open(session, op, MESSAGE(arguments), failure);

    return MIN(link, 0) ?: link_await(link, session, client, answer, failure) ?: take_fd(&link);
}

int link_ask(const struct request *request, json_t *arguments, struct message *answer,
             struct failure *failure)
{
    return link_call(request->session, request->route->op, arguments ?: link_arguments(request),
                     request_socket(request), answer, failure);
}
