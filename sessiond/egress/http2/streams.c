#include "sessiond/egress/http2/streams.h"

#include <poll.h>
#include <string.h>
#include <sys/eventfd.h>

#include "common/scope.h"
#include "sessiond/egress/http2/pseudo.h"

enum {
    MAX_UNSENT = 64 << 10
};

#define LOCK(connection) \
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&(connection)->lock)

static nghttp2_session *session_of(const struct http2_stream *stream)
{
    return stream->connection->session;
}

static void flush(const struct http2_stream *stream)
{
    eventfd_write(stream->connection->wake_fd, 1);
}

/* Gives up the lock until something happens to the stream. */
static int await(struct http2_stream *stream)
{
    AUTO_CLOSE int fd = eventfd(0, EFD_CLOEXEC);
    struct pollfd fds[] = { { fd, POLLIN, 0 }, { stream->watched_fd, POLLRDHUP, 0 } };

    if (fd < 0)
        return -errno;
    stream->waiters = g_slist_prepend(stream->waiters, GINT_TO_POINTER(fd));
    g_mutex_unlock(&stream->connection->lock);

    int ready = (int)TEMP_FAILURE_RETRY(poll(fds, 2, -1));
    g_mutex_lock(&stream->connection->lock);
    stream->waiters = g_slist_remove(stream->waiters, GINT_TO_POINTER(fd));
    return ready < 0 || fds[1].revents ? -ECANCELED : 0;
}

static ssize_t provide(nghttp2_session *session, int32_t id, uint8_t *buffer, size_t size,
                       uint32_t *flags, nghttp2_data_source *source, void *user)
{
    struct http2_stream *stream = source->ptr;
    const GArray *trailers = stream->out_trailers;

    size = MIN(size, stream->out->len);
    memcpy(buffer, stream->out->str, size);
    g_string_erase(stream->out, 0, (gssize)size);
    http2_stream_wake(stream);
    if (stream->out->len == 0 && stream->out_ended && !stream->out_error) {
        *flags |= NGHTTP2_DATA_FLAG_EOF;
        if (trailers &&
            nghttp2_submit_trailer(session, id, (nghttp2_nv *)trailers->data, trailers->len) == 0)
            *flags |= NGHTTP2_DATA_FLAG_NO_END_STREAM;
        return (ssize_t)size;
    }
    if (size > 0)
        return (ssize_t)size;
    if (stream->out_error)
        nghttp2_submit_rst_stream(session, 0, id, stream->out_error);
    return NGHTTP2_ERR_DEFERRED;
}

struct http2_stream *http2_request(struct http2 *connection, const GArray *fields, bool has_body,
                                   int watched_fd)
{
    LOCK(connection);

    if (connection->ended)
        return NULL;

    struct http2_stream *stream = http2_stream_new(connection);
    nghttp2_data_provider body = { { .ptr = stream }, provide };
    stream->id = nghttp2_submit_request(connection->session, NULL, (nghttp2_nv *)fields->data,
                                        fields->len, has_body ? &body : NULL, stream);
    if (stream->id < 0) {
        http2_stream_close(stream);
        return NULL;
    }
    stream->in_use = true;
    stream->watched_fd = watched_fd;
    stream->out_ended = !has_body;
    flush(stream);
    return stream;
}

int http2_respond(struct http2_stream *stream, const struct head *head, bool has_body)
{
    g_autoptr(GArray) fields = pseudo_fields_of_response(head);
    nghttp2_data_provider body = { { .ptr = stream }, provide };
    LOCK(stream->connection);

    if (stream->closed ||
        nghttp2_submit_response(session_of(stream), stream->id, (nghttp2_nv *)fields->data,
                                fields->len, has_body ? &body : NULL) != 0)
        return -EPIPE;
    stream->responding = has_body;
    stream->out_ended = !has_body;
    flush(stream);
    return 0;
}

int http2_read_head(struct http2_stream *stream, struct head *head, bool *has_body)
{
    LOCK(stream->connection);

    while (!stream->head_done && !stream->closed) {
        int r = await(stream);
        if (r < 0)
            return r;
    }
    if (!stream->head_done)
        return stream->wants_http1                   ? -EPROTONOSUPPORT
               : stream->refused || !stream->started ? -EAGAIN
                                                     : -ENODATA;
    head_move(head, &stream->head);
    *has_body = stream->has_body;
    return stream->head_error;
}

/* Lets the peer send as much again. */
static void consume(struct http2_stream *stream)
{
    if (!stream->closed && stream->in->len > 0) {
        nghttp2_session_consume_stream(session_of(stream), stream->id, stream->in->len);
        if (nghttp2_session_want_write(session_of(stream)))
            flush(stream);
    }
    g_string_truncate(stream->in, 0);
}

static int read_piece(struct http2_stream *stream, GString *piece, struct head *trailers)
{
    LOCK(stream->connection);

    while (stream->in->len == 0 && !stream->in_ended && !stream->closed && !stream->in_dropped) {
        int r = await(stream);
        if (r < 0)
            return r;
    }
    g_string_append_len(g_string_truncate(piece, 0), stream->in->str, (gssize)stream->in->len);
    consume(stream);
    if (piece->len > 0)
        return 1;
    if (!stream->in_ended || stream->in_dropped || stream->head_error)
        return -ECONNRESET;
    if (trailers)
        head_move(trailers, &stream->trailers);
    return 0;
}

int http2_pour(struct http2_stream *stream, body_sink *sink, void *user, struct head *trailers)
{
    g_autoptr(GString) piece = g_string_new(NULL);
    int r;

    while ((r = read_piece(stream, piece, trailers)) > 0 &&
           (r = sink(piece->str, piece->len, user)) >= 0)
        continue;
    return r;
}

static void stop_reading(struct http2_stream *stream)
{
    stream->in_dropped = true;
    consume(stream);
    http2_stream_wake(stream);
}

void http2_stop_reading(struct http2_stream *stream)
{
    LOCK(stream->connection);

    stop_reading(stream);
}

static void resume(struct http2_stream *stream)
{
    nghttp2_session_resume_data(session_of(stream), stream->id);
    flush(stream);
}

int http2_write(struct http2_stream *stream, const char *data, size_t size)
{
    /* Checked here, since a write that never blocks would not notice that the peer has left. */
    if (peer_has_left(stream->watched_fd))
        return -ECANCELED;

    LOCK(stream->connection);
    while (size > 0) {
        if (stream->closed || stream->out_ended)
            return -EPIPE;
        if (stream->out->len >= MAX_UNSENT) {
            int r = await(stream);
            if (r < 0)
                return r;
            continue;
        }

        size_t part = MIN(size, MAX_UNSENT);
        g_string_append_len(stream->out, data, (gssize)part);
        resume(stream);
        data += part;
        size -= part;
    }
    return 0;
}

void http2_end(struct http2_stream *stream, const struct head *trailers)
{
    LOCK(stream->connection);

    if (stream->closed || stream->out_ended)
        return;
    stream->out_ended = true;
    if (trailers && trailers->headers->len > 0)
        stream->out_trailers = pseudo_fields_of_response(trailers);
    resume(stream);
}

static void reset(struct http2_stream *stream, uint32_t error)
{
    if (stream->closed || stream->out_error)
        return;
    stream->out_ended = true;
    stream->out_error = error;
    if (!stream->responding)
        nghttp2_submit_rst_stream(session_of(stream), 0, stream->id, error);
    resume(stream);
    http2_stream_wake(stream);
}

void http2_reset(struct http2_stream *stream, uint32_t error)
{
    LOCK(stream->connection);

    reset(stream, error);
}

void http2_release(struct http2_stream *stream)
{
    LOCK(stream->connection);

    stream->in_use = false;
    if (stream->closed) {
        http2_stream_free(stream);
        return;
    }
    stop_reading(stream);
    if (stream->connection->role == HTTP2_CLIENT)
        reset(stream, NGHTTP2_CANCEL);
    else if (!stream->out_ended)
        reset(stream, NGHTTP2_INTERNAL_ERROR);
}
