#include "sessiond/keeper/oversight/safety.h"

#include "common/fields.h"
#include "common/text.h"
#include "sessiond/keeper/core/retries.h"
#include "sessiond/keeper/core/session.h"
#include "sessiond/keeper/oversight/approvals.h"

enum {
    TIMEOUT_S = 600,
    LINGER_MS = 60 * 1000,
    MAX_SUMMARY = 300,
};

struct check {
    struct client *client;
    struct retry *retry;
    struct approval *approval;
};

static void end(struct check *check, struct message reply, const struct failure *failure)
{
    retry_finish(check->retry, check->client, reply, failure);
    g_free(check);
}

static void on_decided(const struct decision *decision, void *check)
{
    end(check,
        MESSAGE(json_pack("{s:s, s:s, s:s*}", "state", decision->state, "id", decision->id,
                          "answer", decision->answer)),
        NULL);
}

static void on_client_left(struct client *client)
{
    const struct check *check = client->work;

    /* With a retry key the client may come back for the decision, unless it was cut off. */
    if (!check->retry || client_is_waiting(client))
        approval_cancel(check->approval);
    else
        retry_note_leaving(check->retry, client);
}

static void stop(void *user, const struct failure *reason)
{
    const struct check *check = user;

    approval_cancel(check->approval);
}

static bool awaits_person(const void *check)
{
    return true;
}

static const struct retry_work work = { stop, awaits_person };

static void decide_by_policy(struct check *check, const char *state, const char *message)
{
    g_autofree char *id = text_random_hex(6);
    g_autofree char *summary = text_cut(message, MAX_SUMMARY);

    record_log(session.record, "approval",
               json_pack("{s:s, s:s, s:s, s:s, s:s}", "id", id, "state", state, "kind", "safety",
                         "summary", summary, "by", "policy"));
    on_decided(&(struct decision){ .id = id, .state = state }, check);
}

void safety_check(struct client *client)
{
    const char *message = get_text(client->body, "message") ?: "";
    const json_t *given = json_object_get(client->body, "linger_ms");
    int64_t linger_ms = given ? json_integer_value(given) : LINGER_MS;
    struct failure failure;

    if (retry_answer(client))
        return;

    struct check *check = g_new(struct check, 1);
    *check = (struct check){ client_hold(client), retry_begin(client, linger_ms, &work, check) };
    if (session.spec.safety != SAFETY_ASK) {
        decide_by_policy(check, session.spec.safety == SAFETY_ALLOW ? "allowed" : "denied",
                         message);
        return;
    }

    json_auto_t *subject =
        json_pack("{s:s, s:s, s:s, s:s*, s:O*}", "kind", "safety", "summary", message, "message",
                  message, "vendor", get_text(client->body, "vendor"), "action",
                  json_object_get(client->body, "call"));
    check->approval = approval_ask(subject, TIMEOUT_S, on_decided, check, &failure);
    if (!check->approval) {
        end(check, MESSAGE(NULL), &failure);
        return;
    }
    client->work = check;
    client->on_leave = on_client_left;
}
