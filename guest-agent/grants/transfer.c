#include "guest-agent/grants/transfer.h"

#include <glib-unix.h>
#include <sys/socket.h>

enum {
    MAX_TRANSFERS = 32
};

static unsigned running;

static void on_cancel(void *user)
{
    struct transfer *transfer = user;

    transfer->cancelled = true;
    shutdown(transfer->fd, SHUT_RDWR);
}

static gboolean send_answer(void *user)
{
    struct transfer *transfer = user;

    call_reply(g_steal_pointer(&transfer->call), MESSAGE(g_steal_pointer(&transfer->result)));
    return G_SOURCE_REMOVE;
}

void transfer_answer(struct transfer *transfer, json_t *result)
{
    transfer->result = result;
    g_idle_add_full(G_PRIORITY_DEFAULT, send_answer, transfer, NULL);
}

/* Sources of one priority run in the order in which they were added, so send_answer came first. */
static gboolean finish(void *user)
{
    struct transfer *transfer = user;

    if (transfer->call)
        call_fail(transfer->call, &transfer->failure);
    close_fd(&transfer->fd);
    json_decref(transfer->args);
    g_free(transfer);
    running--;
    return G_SOURCE_REMOVE;
}

static void *run(void *user)
{
    struct transfer *transfer = user;

    (void)transfer->work(transfer);
    g_idle_add_full(G_PRIORITY_DEFAULT, finish, transfer, NULL);
    return NULL;
}

void transfer_start(struct call *call, struct message *request,
                    int (*work)(struct transfer *transfer))
{
    struct transfer *transfer = g_new(struct transfer, 1);

    *transfer = (struct transfer){ .args = json_deep_copy(request->body),
                                   .fd = message_take_fd(request, 0),
                                   .work = work,
                                   .call = call };
    if (transfer->fd >= 0)
        g_unix_set_fd_nonblocking(transfer->fd, FALSE, NULL);
    call_on_cancel(call, on_cancel, transfer);

    GThread *thread =
        ++running <= MAX_TRANSFERS ? g_thread_try_new("transfer", run, transfer, NULL) : NULL;
    if (thread) {
        g_thread_unref(thread);
        return;
    }
    failure_set(&transfer->failure, 429, "too_many_transfers",
                "there is no room for another transfer (at most %d, within max_processes): wait "
                "for one to end",
                MAX_TRANSFERS);
    finish(transfer);
}
