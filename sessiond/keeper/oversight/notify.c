#include "sessiond/keeper/oversight/notify.h"

#include <signal.h>
#include <sys/wait.h>

#include "common/process.h"
#include "sessiond/keeper/core/session.h"
#include "sessiond/machine/uid.h"

enum {
    MAX_DELIVERIES = 16
};

/* An HTTP client is large and faces the network, so each delivery gets a process of its own. */
struct delivery {
    pid_t pid;
    struct channel *channel;
    char *approval;
};

static GQueue deliveries;

static void log_outcome(const char *approval, const char *error)
{
    record_log(session.record, "notify",
               json_pack("{s:s, s:b, s:s*}", "id", approval, "ok", !error, "error", error));
}

static void on_delivered(struct message *reply, const struct failure *failure, void *user)
{
    struct delivery *delivery = user;

    log_outcome(delivery->approval, failure ? failure->message : NULL);
    g_queue_remove(&deliveries, delivery);
    kill(delivery->pid, SIGKILL);
    waitpid(delivery->pid, NULL, 0);
    channel_free(delivery->channel);
    g_free(delivery->approval);
    g_free(delivery);
}

/* NULL if the session's opener may not review. */
static char *make_link(uint32_t serial)
{
    if (!session.links)
        return NULL;

    g_autofree char *token =
        role_sign_token(get_text(session.links, "key"), session.id, ROLE_LINK, serial);
    return g_strconcat(get_text(session.links, "prefix"), token, NULL);
}

static json_t *describe(const json_t *approval, uint32_t serial)
{
    g_autofree char *link = make_link(serial);
    const char *summary = get_text(approval, "summary");

    return json_pack(
        "{s:s, s:s, s:O, s:{s:s, s:s, s:s, s:s, s:s}, s:s*, s:o}", "event", "approval", "session",
        session.id, "labels", session.spec.labels, "approval", "id", get_text(approval, "id"),
        "state", "pending", "kind", get_text(approval, "kind"), "summary", summary, "expires_at",
        get_text(approval, "expires_at"), "review_url", link, "text",
        json_sprintf("Mayfly session %s waits for an approval. %s", session.id, link ?: ""));
}

void notify_approval(const json_t *approval, uint32_t serial)
{
    json_t *webhook = session.spec.notify;
    const char *id = get_text(approval, "id");
    pid_t pid;
    int fd;

    if (!webhook)
        return;

    int r = deliveries.length >= MAX_DELIVERIES
                ? -EBUSY
                : process_spawn_helper("mayfly-notify", NULL, uid_for_helpers(), &pid, &fd);
    if (r < 0) {
        log_outcome(id, g_strerror(-r));
        return;
    }

    struct delivery *delivery = g_new(struct delivery, 1);
    *delivery = (struct delivery){ pid, channel_new(fd, NULL, NULL), g_strdup(id) };
    g_queue_push_tail(&deliveries, delivery);
    channel_call(delivery->channel, "start",
                 MESSAGE(json_pack("{s:O, s:O, s:s, s:o}", "webhook", webhook, "host", session.host,
                                   "id", id, "payload", describe(approval, serial))),
                 on_delivered, delivery);
}

void notify_stop(void)
{
    while (deliveries.head)
        channel_free(g_steal_pointer(&((struct delivery *)deliveries.head->data)->channel));
}
