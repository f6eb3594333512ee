#include "sessiond/keeper/drive/retries.h"

#include "common/fields.h"

enum {
    MAX_REMEMBERED = 1024,
    MAX_PICTURES = 4
};

struct retry {
    json_t *identity; /* {"key", "body"} */
    struct message reply;
    GQueue waiting;

    void *batch; /* while it is under way. With no reply either, it was cancelled before it came */
    retry_stop *stop;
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

static struct retry *find(const json_t *identity)
{
    for (GList *link = retries.head; identity && link; link = link->next) {
        struct retry *retry = link->data;

        if (g_strcmp0(get_text(retry->identity, "key"), get_text(identity, "key")) == 0)
            return retry;
    }
    return NULL;
}

static gboolean on_abandoned(void *user)
{
    struct retry *retry = user;

    retry->lingering = 0;
    retry->stop(retry->batch, &gone);
    return G_SOURCE_REMOVE;
}

void retry_note_leaving(struct retry *retry)
{
    if (--retry->attendants == 0 && retry->linger_ms >= 0)
        retry->lingering = g_timeout_add((guint)retry->linger_ms, on_abandoned, retry);
}

static void on_repeater_left(struct client *client)
{
    const struct retry *retry = client->work;

    /* Still connected, so its token was cut off. */
    if (client_is_waiting(client))
        retry->stop(retry->batch, &gone);
    else
        retry_note_leaving(client->work);
}

static void attend(struct retry *retry, struct client *client)
{
    retry->attendants++;
    g_clear_handle_id(&retry->lingering, g_source_remove);
    client->work = retry;
    client->on_leave = on_repeater_left;
    g_queue_push_tail(&retry->waiting, client_hold(client));
}

bool retry_answer(struct client *client)
{
    const json_t *identity = json_object_get(client->request.body, "retry");
    struct retry *retry = find(identity);

    if (!retry)
        return false;
    if (!retry->batch && !retry->reply.body)
        client_fail(client, &cancelled);
    else if (!json_equal(retry->identity, identity))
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
    message_clear(&retry->reply);
    g_free(retry);
}

struct retry *retry_begin(const struct client *client, int64_t linger_ms, retry_stop *stop,
                          void *batch)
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
    *retry = (struct retry){ json_incref(identity), .batch = batch, .stop = stop, .attendants = 1,
                             .linger_ms = linger_ms };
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
        retry->stop(retry->batch, &cancelled);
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

void retry_finish(struct retry *retry, const struct message *reply, const struct failure *failure)
{
    struct client *client;

    if (!retry)
        return;
    retry->batch = NULL;
    g_clear_handle_id(&retry->lingering, g_source_remove);
    while ((client = g_queue_pop_head(&retry->waiting))) {
        client->on_leave = NULL;
        if (reply)
            client_reply(client, copy_reply(reply));
        else
            client_fail(client, failure);
        client_release(client);
    }
    if (!reply) {
        forget(retry);
        return;
    }
    retry->reply = copy_reply(reply);
    drop_old_pictures();
}
