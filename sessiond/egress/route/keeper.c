#include "sessiond/egress/route/keeper.h"

#include <poll.h>
#include <sys/eventfd.h>

/* Shared by the two threads, each with a reference. */
struct errand {
    struct channel *channel;
    const char *op;
    json_t *args;
    uint64_t id;
    int done_fd;
    GMutex lock; /* for what follows */
    GCond changed;
    bool done;
    bool failed;
    struct message reply;
    struct failure failure;
};

static void clear_errand(void *data)
{
    struct errand *errand = data;

    json_decref(errand->args);
    close_fd(&errand->done_fd);
    message_clear(&errand->reply);
    g_mutex_clear(&errand->lock);
    g_cond_clear(&errand->changed);
}

static void release(void *errand)
{
    g_atomic_rc_box_release_full(errand, clear_errand);
}

static struct errand *new_errand(struct channel *channel, const char *op, json_t *args)
{
    struct errand *errand = g_atomic_rc_box_new0(struct errand);

    *errand = (struct errand){ .channel = channel, .op = op, .args = args, .done_fd = -1 };
    g_mutex_init(&errand->lock);
    g_cond_init(&errand->changed);
    return errand;
}

static void on_main_thread(GSourceFunc step, struct errand *errand)
{
    g_idle_add_full(G_PRIORITY_DEFAULT, step, g_atomic_rc_box_acquire(errand), release);
}

static void finish(struct errand *errand)
{
    g_mutex_lock(&errand->lock);
    errand->done = true;
    g_cond_signal(&errand->changed);
    g_mutex_unlock(&errand->lock);
    if (errand->done_fd >= 0)
        eventfd_write(errand->done_fd, 1);
}

static void await(struct errand *errand)
{
    g_mutex_lock(&errand->lock);
    while (!errand->done)
        g_cond_wait(&errand->changed, &errand->lock);
    g_mutex_unlock(&errand->lock);
}

static gboolean send_notice(void *data)
{
    struct errand *errand = data;

    channel_notify(errand->channel, errand->op, MESSAGE(g_steal_pointer(&errand->args)));
    finish(errand);
    return G_SOURCE_REMOVE;
}

void keeper_tell(struct channel *channel, const char *op, json_t *args)
{
    struct errand *errand = new_errand(channel, op, args);

    on_main_thread(send_notice, errand);
    await(errand);
    release(errand);
}

static void on_answer(struct message *reply, const struct failure *failure, void *data)
{
    struct errand *errand = data;

    errand->failed = failure != NULL;
    if (failure)
        errand->failure = *failure;
    else
        errand->reply = message_take(reply);
    finish(errand);
    release(errand);
}

static gboolean send_call(void *data)
{
    struct errand *errand = data;

    errand->id = channel_call(errand->channel, errand->op, MESSAGE(g_steal_pointer(&errand->args)),
                              on_answer, g_atomic_rc_box_acquire(errand));
    return G_SOURCE_REMOVE;
}

static gboolean send_cancel(void *data)
{
    struct errand *errand = data;

    channel_cancel(errand->channel, errand->id);
    return G_SOURCE_REMOVE;
}

static int run(struct errand *errand, int watched_fd, struct message *reply,
               struct failure *failure)
{
    errand->done_fd = eventfd(0, EFD_CLOEXEC);
    if (errand->done_fd < 0)
        return fail_errno(failure, -errno, "cannot ask the keeper");

    struct pollfd fds[] = { { errand->done_fd, POLLIN, 0 }, { watched_fd, POLLRDHUP, 0 } };
    on_main_thread(send_call, errand);
    if (TEMP_FAILURE_RETRY(poll(fds, 2, -1)) < 0 || fds[1].revents) {
        on_main_thread(send_cancel, errand);
        return fail_errno(failure, -ECANCELED, "the browser gave up");
    }
    await(errand);
    if (errand->failed) {
        *failure = errand->failure;
        return -EREMOTEIO;
    }
    *reply = message_take(&errand->reply);
    return 0;
}

int keeper_ask(struct channel *channel, const char *op, json_t *args, int watched_fd,
               struct message *reply, struct failure *failure)
{
    struct errand *errand = new_errand(channel, op, args);
    int r = run(errand, watched_fd, reply, failure);

    release(errand);
    return r;
}
