#include "sessiond/keeper/retries.h"

#include "common/fields.h"

enum {
    MAX_REMEMBERED = 1024,
    MAX_PICTURES = 4
};

struct retry {
    json_t *identity; /* {"key", "body"} */
    struct message reply;
    GQueue waiting;
};

static GQueue retries; /* the newest first */

static struct message copy_reply(const struct message *reply)
{
    return MESSAGE(json_deep_copy(reply->body), reply->blob ? g_bytes_ref(reply->blob) : NULL);
}

bool retry_answer(struct client *client)
{
    const json_t *identity = json_object_get(client->request.body, "retry");

    for (GList *link = retries.head; identity && link; link = link->next) {
        struct retry *retry = link->data;

        if (g_strcmp0(get_text(retry->identity, "key"), get_text(identity, "key")) != 0)
            continue;
        if (!json_equal(retry->identity, identity))
            client_refuse(client, 400, "idempotency_key_reused",
                          "this Idempotency-Key came with another request before");
        else if (retry->reply.body)
            client_reply(client, copy_reply(&retry->reply));
        else
            g_queue_push_tail(&retry->waiting, client_hold(client));
        return true;
    }
    return false;
}

static void forget(struct retry *retry)
{
    g_queue_remove(&retries, retry);
    json_decref(retry->identity);
    message_clear(&retry->reply);
    g_free(retry);
}

struct retry *retry_begin(const struct client *client)
{
    json_t *identity = json_object_get(client->request.body, "retry");

    if (!identity)
        return NULL;

    struct retry *oldest = g_queue_peek_tail(&retries);
    if (retries.length >= MAX_REMEMBERED && oldest->reply.body)
        forget(oldest);

    struct retry *retry = g_new0(struct retry, 1);
    retry->identity = json_incref(identity);
    g_queue_push_head(&retries, retry);
    return retry;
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
    while ((client = g_queue_pop_head(&retry->waiting))) {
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
