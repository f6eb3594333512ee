#include "keys/vault/transfer.h"

#include <glib-unix.h>
#include <string.h>

enum {
    MAX_TRANSFERS = 256
};

struct transfer {
    struct call *call;
    int fd;
    unsigned watch;
    GByteArray *piece;

    struct exporter *exporter;
    size_t sent; /* of `piece` */
    uint64_t total;
    bool is_last_piece;

    struct importer *importer;
    bool *complete;
};

static unsigned transfer_count;

static void transfer_free(struct transfer *transfer)
{
    g_clear_handle_id(&transfer->watch, g_source_remove);
    close_fd(&transfer->fd);
    exporter_free(transfer->exporter);
    importer_free(transfer->importer);
    g_byte_array_unref(transfer->piece);
    g_free(transfer);
    transfer_count--;
}

static gboolean succeed(struct transfer *transfer, struct message reply)
{
    call_reply(transfer->call, reply);
    transfer_free(transfer);
    return G_SOURCE_REMOVE;
}

static gboolean give_up(struct transfer *transfer, const struct failure *failure)
{
    call_fail(transfer->call, failure);
    transfer_free(transfer);
    return G_SOURCE_REMOVE;
}

static void on_cancel(void *user)
{
    give_up(user, &(struct failure){ 409, "cancelled", "the checkpoint's transfer was cancelled" });
}

static gboolean on_io_error(struct transfer *transfer)
{
    struct failure failure;

    if (errno == EAGAIN || errno == EINTR)
        return G_SOURCE_CONTINUE;
    failure_set(&failure, 502, "stream_broken", "the checkpoint's stream broke off (%s): try again",
                strerror(errno));
    return give_up(transfer, &failure);
}

static gboolean on_writable(int fd, GIOCondition condition, void *user)
{
    struct transfer *transfer = user;
    struct failure failure;

    if (transfer->sent == transfer->piece->len) {
        int r = exporter_read(transfer->exporter, g_byte_array_set_size(transfer->piece, 0));

        if (r < 0) {
            fail_errno(&failure, r, "a block of the checkpoint was altered or lost on the host");
            return give_up(transfer, &failure);
        }
        transfer->sent = 0;
        transfer->is_last_piece = r == 0;
    }

    ssize_t written =
        write(fd, transfer->piece->data + transfer->sent, transfer->piece->len - transfer->sent);
    if (written < 0)
        return on_io_error(transfer);
    transfer->sent += (size_t)written;
    transfer->total += (size_t)written;
    if (transfer->sent < transfer->piece->len || !transfer->is_last_piece)
        return G_SOURCE_CONTINUE;
    return succeed(transfer, MESSAGE(json_pack("{s:I}", "size", (json_int_t)transfer->total)));
}

static gboolean on_readable(int fd, GIOCondition condition, void *user)
{
    struct transfer *transfer = user;
    struct failure failure;
    GBytes *attachment;
    ssize_t got = read(fd, transfer->piece->data, transfer->piece->len);

    if (got < 0)
        return on_io_error(transfer);

    int r = got > 0
                ? importer_write(transfer->importer, transfer->piece->data, (size_t)got, &failure)
                : importer_finish(transfer->importer, &attachment, &failure);
    if (r < 0)
        return give_up(transfer, &failure);
    if (got > 0)
        return G_SOURCE_CONTINUE;
    *transfer->complete = true;
    return succeed(transfer, MESSAGE(json_object(), attachment));
}

static void start(struct transfer plan, GIOCondition condition, GUnixFDSourceFunc on_ready)
{
    struct transfer *transfer = g_memdup2(&plan, sizeof(plan));

    if (++transfer_count > MAX_TRANSFERS) {
        give_up(transfer, &(struct failure){ 429, "too_many_exports",
                                             "256 forks and exports of this session are running: "
                                             "wait for one to end" });
    } else if (plan.fd < 0 || !g_unix_set_fd_nonblocking(plan.fd, TRUE, NULL)) {
        give_up(transfer, &(struct failure){ 500, "internal", "the stream has no descriptor" });
    } else {
        transfer->watch = g_unix_fd_add(plan.fd, condition, on_ready, transfer);
        call_on_cancel(plan.call, on_cancel, transfer);
    }
}

void transfer_out(struct call *call, struct exporter *exporter, int fd)
{
    start((struct transfer){ call, fd, .piece = g_byte_array_new(), .exporter = exporter },
          G_IO_OUT, on_writable);
}

void transfer_in(struct call *call, struct importer *importer, int fd, bool *complete)
{
    GByteArray *piece = g_byte_array_set_size(g_byte_array_new(), STREAM_MAX_DATA);

    start((struct transfer){ call, fd, .piece = piece, .importer = importer, .complete = complete },
          G_IO_IN, on_readable);
}
