#include "sessiond/keeper/core/retries.h"

#include "common/fields.h"

enum {
    MAX_REMEMBERED = 1024,
    MAX_PICTURES = 4
};

struct retry {
    json_t *identity; /* {"key", "body"}, and "unnamed" if sessiond made the key up */
    char *call;       /* the client's `call_key` */
    struct message reply;
    GQueue waiting;

    void *batch; /* while it is under way. With no reply either, it was cancelled before it came */
    const struct retry_work *work;
    bool orphaned; /* nobody waits for it, because sessiond has ended */
    int attendants;
    int64_t linger_ms;
    guint lingering;
};

static const struct failure gone = { 409, "client_gone", "the client went away" };
static const struct failure cancelled = { 409, "cancelled", "the client cancelled this batch" };
static GQueue retries; /* the newest first */

static struct message copy_reply(const struct message *reply)
{
    return MESSAGE(json_deep_copy(reply->body), reply->blob ? g_bytes_ref(reply->blob) : NULL);
}

/* A client without a key can only repeat its request after sessiond restarts. The repeat joins a
 * batch with the same body only if that batch is unfinished and nobody else waits for it. */
static bool is_asked_again(const struct retry *retry, const json_t *identity)
{
    return retry->orphaned && retry->batch && get_bool(retry->identity, "unnamed") &&
           get_bool(identity, "unnamed") &&
           g_strcmp0(get_text(retry->identity, "body"), get_text(identity, "body")) == 0;
}

static struct retry *find(const json_t *identity)
{
    for (GList *link = retries.head; identity && link; link = link->next) {
        struct retry *retry = link->data;

        if (g_strcmp0(get_text(retry->identity, "key"), get_text(identity, "key")) == 0 ||
            is_asked_again(retry, identity))
            return retry;
    }
    return NULL;
}

/* A restart may take longer than any `linger_ms`, and a question has a time limit of its own. */
static bool outlasts_restart(const struct retry *retry)
{
    return retry->orphaned && retry->work->awaits_person(retry->batch);
}

static gboolean on_abandoned(void *user)
{
    struct retry *retry = user;

    retry->lingering = 0;
    if (!outlasts_restart(retry))
        retry->work->stop(retry->batch, &gone);
    return G_SOURCE_REMOVE;
}

void retry_note_leaving(struct retry *retry, const struct client *client)
{
    if (--retry->attendants > 0)
        return;
    retry->orphaned = client_lost_daemon(client);
    if (retry->linger_ms >= 0 && !outlasts_restart(retry))
        retry->lingering = g_timeout_add((guint)retry->linger_ms, on_abandoned, retry);
}

static void on_repeater_left(struct client *client)
{
    const struct retry *retry = client->work;

    /* Still connected, so its token was cut off. */
    if (client_is_waiting(client))
        retry->work->stop(retry->batch, &gone);
    else
        retry_note_leaving(client->work, client);
}

static void attend(struct retry *retry, struct client *client)
{
    retry->attendants++;
    retry->orphaned = false;
    g_clear_handle_id(&retry->lingering, g_source_remove);
    client->work = retry;
    client->on_leave = on_repeater_left;
    g_queue_push_tail(&retry->waiting, client_hold(client));
}

bool retry_is_repeat(const struct client *client)
{
    return find(json_object_get(client->request.body, "retry"));
}

bool retries_know_call(const char *call)
{
    for (GList *link = retries.head; call && link; link = link->next)
        if (g_strcmp0(((struct retry *)link->data)->call, call) == 0)
            return true;
    return false;
}

bool retry_answer(struct client *client)
{
    const json_t *identity = json_object_get(client->request.body, "retry");
    struct retry *retry = find(identity);

    if (!retry)
        return false;
    if (!retry->batch && !retry->reply.body)
        client_fail(client, &cancelled);
    else if (g_strcmp0(get_text(retry->identity, "body"), get_text(identity, "body")) != 0)
        client_refuse(client, 400, "idempotency_key_reused",
                      "this Idempotency-Key came with another request before");
    else if (retry->reply.body)
        client_reply(client, copy_reply(&retry->reply));
    else
        attend(retry, client);
    return true;
}

static void forget(struct retry *retry)
{
    g_queue_remove(&retries, retry);
    json_decref(retry->identity);
    g_free(retry->call);
    message_clear(&retry->reply);
    g_free(retry);
}

struct retry *retry_begin(const struct client *client, int64_t linger_ms,
                          const struct retry_work *work, void *batch)
{
    json_t *identity = json_object_get(client->request.body, "retry");

    if (!identity)
        return NULL;

    GList *oldest = retries.tail;
    while (oldest && ((struct retry *)oldest->data)->batch)
        oldest = oldest->prev;
    if (retries.length >= MAX_REMEMBERED && oldest)
        forget(oldest->data);

    struct retry *retry = g_new(struct retry, 1);
    *retry = (struct retry){ json_incref(identity), g_strdup(client->call_key),
                             .batch = batch,        .work = work,
                             .attendants = 1,       .linger_ms = linger_ms };
    g_queue_push_head(&retries, retry);
    return retry;
}

void retry_cancel(struct client *client)
{
    const json_t *identity = json_object_get(client->request.body, "retry");

    if (!identity) {
        client_refuse(client, 400, "missing_field", "name the batch by its Idempotency-Key");
        return;
    }

    struct retry *retry = find(identity);
    bool stopped = retry && retry->batch;
    if (stopped)
        retry->work->stop(retry->batch, &cancelled);
    else if (!retry)
        retry_begin(client, -1, NULL, NULL);
    client_reply(client, MESSAGE(json_pack("{s:b}", "cancelled", stopped)));
}

static void drop_old_pictures(void)
{
    size_t pictures = 0;

    for (GList *link = retries.head; link; link = link->next) {
        struct message *reply = &((struct retry *)link->data)->reply;

        if (reply->blob && ++pictures > MAX_PICTURES) {
            g_clear_pointer(&reply->blob, g_bytes_unref);
            json_object_del(reply->body, "screenshot");
        }
    }
}

static void answer(struct client *client, struct message reply, const struct failure *failure)
{
    client->on_leave = NULL;
    if (reply.body)
        client_reply(client, reply);
    else
        client_fail(client, failure);
    client_release(client);
}

void retry_finish(struct retry *retry, struct client *client, struct message reply,
                  const struct failure *failure)
{
    if (!retry) {
        answer(client, reply, failure);
        return;
    }
    retry->batch = NULL;
    g_clear_handle_id(&retry->lingering, g_source_remove);
    while (retry->waiting.head)
        answer(g_queue_pop_head(&retry->waiting), copy_reply(&reply), failure);
    if (!reply.body || get_bool(retry->identity, "unnamed")) {
        forget(retry);
    } else {
        retry->reply = copy_reply(&reply);
        drop_old_pictures();
    }
    answer(client, reply, failure);
}
