#include "sessiond/egress/net/stream.h"

#include <glib-unix.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <poll.h>
#include <sys/socket.h>

#include "common/clock.h"
#include "common/scope.h"

enum {
    READ_SIZE = 64 << 10,
    HANDSHAKE_MS = 30000,
    LINGER_QUIET_MS = 2000,
    LINGER_MS = 30000,
    KEEPALIVE_S = 45, /* as in Chromium */
};

void stream_open(struct stream *stream, int fd, int watched_fd)
{
    g_unix_set_fd_nonblocking(fd, TRUE, NULL);
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
    setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){ 1 }, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &(int){ KEEPALIVE_S }, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPINTVL, &(int){ KEEPALIVE_S }, sizeof(int));
    *stream = (struct stream){ fd, watched_fd, NULL, g_byte_array_new() };
}

void stream_close(struct stream *stream)
{
    SSL_free(stream->tls);
    close_fd(&stream->fd);
    g_clear_pointer(&stream->in, g_byte_array_unref);
    *stream = STREAM_CLOSED;
}

struct stream stream_take(struct stream *stream)
{
    struct stream taken = *stream;

    *stream = STREAM_CLOSED;
    return taken;
}

static int await(const struct stream *stream, short events, int timeout_ms)
{
    struct pollfd fds[] = { { stream->fd, events, 0 }, { stream->watched_fd, POLLRDHUP, 0 } };
    int ready = (int)TEMP_FAILURE_RETRY(poll(fds, 2, timeout_ms));

    if (ready <= 0)
        return ready < 0 ? -errno : -ETIMEDOUT;
    return fds[1].revents ? -ECANCELED : 0;
}

/* Turns an OpenSSL result into a count, 0 at the end, or -EAGAIN with what to wait for. */
static int tls_result(SSL *tls, int result, short *events)
{
    int error = SSL_get_error(tls, result);

    ERR_clear_error();
    if (result > 0 || error == SSL_ERROR_ZERO_RETURN)
        return MAX(result, 0);
    if (error != SSL_ERROR_WANT_READ && error != SSL_ERROR_WANT_WRITE)
        return error == SSL_ERROR_SYSCALL ? -ECONNRESET : -EPROTO;
    *events |= error == SSL_ERROR_WANT_READ ? POLLIN : POLLOUT;
    return -EAGAIN;
}

static int plain_result(ssize_t result, short wanted, short *events)
{
    if (result < 0 && errno == EAGAIN)
        *events = (short)(*events | wanted);
    return result < 0 ? -errno : (int)result;
}

int stream_try_read(struct stream *stream, short *events)
{
    guint had = stream->in->len;
    guint8 *room = g_byte_array_set_size(stream->in, had + READ_SIZE)->data + had;
    int r = stream->tls ? tls_result(stream->tls, SSL_read(stream->tls, room, READ_SIZE), events)
                        : plain_result(recv(stream->fd, room, READ_SIZE, 0), POLLIN, events);

    g_byte_array_set_size(stream->in, had + (guint)MAX(r, 0));
    return MIN(r, 1);
}

int stream_try_write(struct stream *stream, const void *data, size_t size, short *events)
{
    size = MIN(size, READ_SIZE);
    if (stream->tls)
        return tls_result(stream->tls, SSL_write(stream->tls, data, (int)size), events) ?: -EPIPE;
    return plain_result(send(stream->fd, data, size, MSG_NOSIGNAL), POLLOUT, events);
}

int stream_fill(struct stream *stream, int timeout_ms)
{
    for (;;) {
        short events = 0;
        int r = stream_try_read(stream, &events);

        if (r != -EAGAIN || (r = await(stream, events, timeout_ms)) < 0)
            return r;
    }
}

void stream_consume(struct stream *stream, size_t size)
{
    g_byte_array_remove_range(stream->in, 0, (guint)size);
}

int stream_write(struct stream *stream, const void *data, size_t size)
{
    for (size_t sent = 0; sent < size;) {
        short events = 0;
        int r = stream_try_write(stream, (const char *)data + sent, size - sent, &events);

        if (r == -EAGAIN)
            r = await(stream, events, STREAM_FOREVER);
        if (r < 0)
            return r;
        sent += (size_t)r;
    }
    return 0;
}

SSL_CTX *stream_new_context(const SSL_METHOD *method)
{
    SSL_CTX *context = SSL_CTX_new(method);

    if (!context)
        return NULL;
    SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    SSL_CTX_set_options(context,
                        SSL_OP_IGNORE_UNEXPECTED_EOF | SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET);
    SSL_CTX_set_mode(context, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER |
                                  SSL_MODE_RELEASE_BUFFERS);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_num_tickets(context, 0);
    return context;
}

int stream_start_tls(struct stream *stream, SSL *tls)
{
    BIO *early = tls ? BIO_new(BIO_s_mem()) : NULL;

    stream->tls = tls;
    if (!early)
        return -ENOMEM;
    BIO_write(early, stream->in->data, (int)stream->in->len);
    stream_consume(stream, stream->in->len);
    SSL_set0_rbio(tls, early);
    SSL_set0_wbio(tls, BIO_new_socket(stream->fd, BIO_NOCLOSE));
    for (;;) {
        short events = 0;
        int r = tls_result(tls, SSL_do_handshake(tls), &events);

        if (r != -EAGAIN)
            return r > 0 ? 0 : r ?: -ECONNRESET;
        if (early && events == POLLIN) {
            SSL_set0_rbio(tls, BIO_new_socket(stream->fd, BIO_NOCLOSE));
            early = NULL;
        }
        r = await(stream, events, HANDSHAKE_MS);
        if (r < 0)
            return r;
    }
}

char *stream_protocol(const struct stream *stream)
{
    const unsigned char *name = NULL;
    unsigned size = 0;

    if (stream->tls)
        SSL_get0_alpn_selected(stream->tls, &name, &size);
    return size > 0 ? g_strndup((const char *)name, size) : NULL;
}

bool stream_speaks_http2(const struct stream *stream)
{
    g_autofree char *protocol = stream_protocol(stream);

    return g_strcmp0(protocol, "h2") == 0;
}

bool stream_is_idle(struct stream *stream)
{
    return stream->fd >= 0 && stream->in->len == 0 &&
           stream_try_read(stream, &(short){ 0 }) == -EAGAIN;
}

bool peer_has_left(int fd)
{
    return poll(&(struct pollfd){ fd, POLLRDHUP, 0 }, 1, 0) != 0;
}

/* 0, or -EAGAIN while the socket has no room for TLS's closing alert. */
static int end_writing(struct stream *stream, short *events)
{
    int r = stream->tls && SSL_is_init_finished(stream->tls) ? SSL_shutdown(stream->tls) : 0;
    bool full = r < 0 && SSL_get_error(stream->tls, r) == SSL_ERROR_WANT_WRITE;

    ERR_clear_error();
    if (full) {
        *events |= POLLOUT;
        return -EAGAIN;
    }
    shutdown(stream->fd, SHUT_WR);
    return 0;
}

void stream_finish(struct stream *stream)
{
    int64_t deadline = clock_ms() + LINGER_MS;

    if (stream->aborted)
        return;
    /* Reads meanwhile, since the peer may make room only once it has sent everything. */
    for (short events = 0; end_writing(stream, &events) == -EAGAIN; events = 0) {
        int r = stream_try_read(stream, &events);
        int64_t left = deadline - clock_ms();

        stream_consume(stream, stream->in->len);
        if (r == 0 || r == -EAGAIN)
            r = await(stream, events, (int)MAX(left, 0));
        if (r < 0 || left <= 0)
            return;
    }
    while (clock_ms() < deadline && stream_fill(stream, LINGER_QUIET_MS) > 0)
        stream_consume(stream, stream->in->len);
}

void stream_abort(struct stream *stream)
{
    stream->aborted = true;
    setsockopt(stream->fd, SOL_SOCKET, SO_LINGER, &(struct linger){ 1, 0 }, sizeof(struct linger));
}

bool stream_ended_ragged(const struct stream *stream)
{
    /* After an alert, OpenSSL reads no further, and so never meets the socket's end. */
    return stream->tls && BIO_eof(SSL_get_rbio(stream->tls));
}

void stream_end_ragged(struct stream *stream)
{
    if (stream->tls)
        SSL_set_quiet_shutdown(stream->tls, 1);
}

static int apply_filter(struct stream *stream)
{
    return stream->filter ? stream->filter(stream->in, stream->filter_user) : 0;
}

/* Moves bytes one step from `from` to `to`. -EAGAIN if it must wait, 0 once `from` has ended. */
static int pump(struct stream *from, struct stream *to, short *from_events, short *to_events)
{
    if (from->in->len == 0) {
        int r = stream_try_read(from, from_events);

        if (r == 0)
            return end_writing(to, to_events);
        return r > 0 ? apply_filter(from) ?: 1 : r;
    }

    int r = stream_try_write(to, from->in->data, from->in->len, to_events);
    if (r > 0)
        stream_consume(from, (size_t)r);
    return r;
}

void stream_relay(struct stream *one, struct stream *other, void (*on_sent)(void *user), void *user)
{
    struct stream *sides[] = { one, other };
    bool ended[] = { false, false };

    if (apply_filter(one) < 0 || apply_filter(other) < 0)
        return;
    while (!ended[0] || !ended[1]) {
        struct pollfd fds[] = { { one->fd, 0, 0 }, { other->fd, 0, 0 } };
        bool moved = false;

        for (int i = 0; i < 2; i++) {
            int r = ended[i] ? -EAGAIN : pump(sides[i], sides[!i], &fds[i].events, &fds[!i].events);

            if (r < 0 && r != -EAGAIN)
                return;
            if (r > 0 && i == 0 && on_sent)
                on_sent(user);
            ended[i] |= r == 0;
            moved |= r >= 0;
        }
        if (moved)
            continue;
        /* A side that we have ended hangs up while its last bytes still wait for the other. */
        for (int i = 0; i < 2; i++)
            if (ended[!i] && !fds[i].events)
                fds[i].fd = -1;
        if (TEMP_FAILURE_RETRY(poll(fds, 2, -1)) < 0)
            return;
        for (int i = 0; i < 2; i++)
            if ((fds[i].revents & (POLLHUP | POLLERR)) && !fds[i].events)
                return;
    }
}
