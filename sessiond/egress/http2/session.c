#include "sessiond/egress/http2/session.h"

#include <poll.h>
#include <sys/eventfd.h>

#include "common/io.h"
#include "common/scope.h"
#include "sessiond/egress/http2/pseudo.h"

enum {
    /* What a stream may bring that nobody has read. A site is further away than the guest. */
    GUEST_WINDOW = 128 << 10,
    SITE_WINDOW = 1 << 20,
    CONNECTION_WINDOW = 16 << 20,
    FIELD_OVERHEAD = 4, /* as in HTTP/1 */
    ASSUMED_STREAMS = 100,
    FRAME_SIZE = 16 << 10,
    SEND_SIZE = 64 << 10,
    MAX_QUEUED_FRAMES = 10000, /* for a peer that sends and never reads */
};

static struct http2_stream *stream_of(nghttp2_session *session, int32_t id)
{
    return nghttp2_session_get_stream_user_data(session, id);
}

static int on_begin_headers(nghttp2_session *session, const nghttp2_frame *frame, void *connection)
{
    if (frame->hd.type == NGHTTP2_HEADERS && frame->headers.cat == NGHTTP2_HCAT_REQUEST) {
        struct http2_stream *stream = http2_stream_new(connection);

        stream->id = frame->hd.stream_id;
        nghttp2_session_set_stream_user_data(session, stream->id, stream);
    }
    return 0;
}

static int on_header(nghttp2_session *session, const nghttp2_frame *frame, const uint8_t *name,
                     size_t name_size, const uint8_t *value, size_t value_size, uint8_t flags,
                     void *user)
{
    const struct http2 *connection = user;
    struct http2_stream *stream = stream_of(session, frame->hd.stream_id);
    bool is_client = connection->role == HTTP2_CLIENT;

    /* A request's trailers are dropped: no rule has seen them. */
    if (!stream || stream->head_error || (stream->head_done && !is_client))
        return 0;

    struct head *head = stream->head_done ? &stream->trailers : &stream->head;
    stream->head_size += name_size + value_size + FIELD_OVERHEAD;
    if (stream->head_size > HEAD_MAX_SIZE ||
        head->headers->len > (is_client ? HEAD_MAX_RESPONSE_HEADERS : HEAD_MAX_REQUEST_HEADERS))
        stream->head_error = -EMSGSIZE;
    else if (!pseudo_receive(head, name, name_size, value, value_size))
        stream->head_error = -EBADMSG;
    return 0;
}

static void finish_head(struct http2_stream *stream, bool last)
{
    struct http2 *connection = stream->connection;
    bool is_client = connection->role == HTTP2_CLIENT;
    bool valid = is_client ? pseudo_finish_response(&stream->head)
                           : pseudo_finish_request(&stream->head, connection->role == HTTP2_PROXY);

    if (!valid && !stream->head_error)
        stream->head_error = -EBADMSG;
    if (stream->head.status / 100 == 1 && !stream->head_error) {
        head_clear(&stream->head);
        head_init(&stream->head);
        return;
    }
    stream->head_done = true;
    stream->has_body = !last;
    if (!is_client)
        g_queue_push_tail(&connection->arrived, stream);
}

static int on_frame(nghttp2_session *session, const nghttp2_frame *frame, void *user)
{
    struct http2_stream *stream = stream_of(session, frame->hd.stream_id);
    bool last = frame->hd.flags & NGHTTP2_FLAG_END_STREAM;

    if (!stream || (frame->hd.type != NGHTTP2_HEADERS && frame->hd.type != NGHTTP2_DATA))
        return 0;
    if (!stream->head_done) {
        if (frame->hd.type == NGHTTP2_DATA)
            stream->head_error = -EBADMSG;
        finish_head(stream, last);
    }
    stream->in_ended |= last;
    http2_stream_wake(stream);
    return 0;
}

/* Only a stream's own window waits for its reader, so that a slow one holds up no other. */
static int on_data(nghttp2_session *session, uint8_t flags, int32_t id, const uint8_t *data,
                   size_t size, void *user)
{
    struct http2_stream *stream = stream_of(session, id);

    nghttp2_session_consume_connection(session, size);
    if (stream && stream->in_dropped)
        nghttp2_session_consume_stream(session, id, size);
    else if (stream)
        g_string_append_len(stream->in, (const char *)data, (gssize)size);
    return 0;
}

static int on_sending(nghttp2_session *session, const nghttp2_frame *frame, void *user)
{
    struct http2_stream *stream = stream_of(session, frame->hd.stream_id);

    if (stream)
        stream->started = true;
    return 0;
}

static int on_close(nghttp2_session *session, int32_t id, uint32_t error, void *user)
{
    struct http2_stream *stream = stream_of(session, id);

    if (stream) {
        stream->refused = error == NGHTTP2_REFUSED_STREAM;
        stream->wants_http1 = error == NGHTTP2_HTTP_1_1_REQUIRED;
        nghttp2_session_set_stream_user_data(session, id, NULL);
        http2_stream_close(stream);
    }
    return 0;
}

static int start_session(struct http2 *connection)
{
    bool is_client = connection->role == HTTP2_CLIENT;
    nghttp2_session_callbacks *callbacks = NULL;
    nghttp2_option *options = NULL;
    int r = nghttp2_session_callbacks_new(&callbacks) ?: nghttp2_option_new(&options);

    if (r == 0) {
        nghttp2_session_callbacks_set_on_begin_headers_callback(callbacks, on_begin_headers);
        nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
        nghttp2_session_callbacks_set_on_invalid_header_callback(callbacks, on_header);
        nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);
        nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
        nghttp2_session_callbacks_set_before_frame_send_callback(callbacks, on_sending);
        nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_close);
        nghttp2_option_set_no_auto_window_update(options, 1);
        nghttp2_option_set_no_closed_streams(options, 1);
        nghttp2_option_set_max_send_header_block_length(options, 2 * HEAD_MAX_SIZE);
        nghttp2_option_set_max_continuations(options, 2 * HEAD_MAX_SIZE / FRAME_SIZE);
        nghttp2_option_set_peer_max_concurrent_streams(options, ASSUMED_STREAMS);
        /* nghttp2 checks the guest's requests, lengths included. Of responses it refuses some that
         * Chromium takes, so the guest judges those. */
        nghttp2_option_set_no_http_messaging(options, is_client);
        r = (is_client ? nghttp2_session_client_new2 : nghttp2_session_server_new2)(
            &connection->session, callbacks, connection, options);
    }
    nghttp2_session_callbacks_del(callbacks);
    nghttp2_option_del(options);
    return r;
}

static int greet(struct http2 *connection)
{
    bool is_client = connection->role == HTTP2_CLIENT;
    const nghttp2_settings_entry settings[] = {
        { NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, is_client ? SITE_WINDOW : GUEST_WINDOW },
        { NGHTTP2_SETTINGS_MAX_HEADER_LIST_SIZE, HEAD_MAX_SIZE },
        { is_client ? NGHTTP2_SETTINGS_ENABLE_PUSH : NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS,
          is_client ? 0 : HTTP2_MAX_STREAMS },
    };

    return nghttp2_submit_settings(connection->session, 0, settings, G_N_ELEMENTS(settings))
               ?: nghttp2_session_set_local_window_size(connection->session, 0, 0,
                                                        CONNECTION_WINDOW);
}

struct http2 *http2_new(struct transport *transport, enum http2_role role)
{
    struct http2 *connection = g_new(struct http2, 1);

    *connection = (struct http2){ role, transport, eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK) };
    g_mutex_init(&connection->lock);
    if (connection->wake_fd < 0 || start_session(connection) != 0 || greet(connection) != 0)
        g_clear_pointer(&connection, http2_free);
    return connection;
}

void http2_free(struct http2 *connection)
{
    nghttp2_session_del(connection->session);
    close_fd(&connection->wake_fd);
    g_mutex_clear(&connection->lock);
    g_free(connection);
}

/* Gives nghttp2 what was read, and takes what it has to send. False once it is finished. */
static bool process(struct http2 *connection, GByteArray *out, bool *idle)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&connection->lock);
    nghttp2_session *session = connection->session;
    const GByteArray *in = connection->transport->in;
    ssize_t size = in->len > 0 ? nghttp2_session_mem_recv(session, in->data, in->len) : 0;
    const uint8_t *data;

    transport_consume(connection->transport, in->len);
    while (size >= 0 && out->len < SEND_SIZE &&
           (size = nghttp2_session_mem_send(session, &data)) > 0)
        g_byte_array_append(out, data, (guint)size);
    *idle = connection->streams.length == 0;
    return size >= 0 && nghttp2_session_get_outbound_queue_size(session) < MAX_QUEUED_FRAMES &&
           (out->len > 0 || nghttp2_session_want_read(session) ||
            nghttp2_session_want_write(session));
}

static struct http2_stream *next_request(struct http2 *connection)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&connection->lock);

    for (struct http2_stream *stream; (stream = g_queue_pop_head(&connection->arrived));) {
        stream->in_use = io_socket_pair(&stream->watched_fd, &stream->closing_fd) == 0;
        if (stream->in_use)
            return stream;
        nghttp2_submit_rst_stream(connection->session, 0, stream->id, NGHTTP2_REFUSED_STREAM);
        eventfd_write(connection->wake_fd, 1);
    }
    return NULL;
}

/* Reads or writes something, or waits until it may. */
static int move_bytes(struct http2 *connection, GByteArray *out, int timeout_ms)
{
    struct transport *transport = connection->transport;
    struct pollfd fds[] = { { transport->fd, 0, 0 }, { connection->wake_fd, POLLIN, 0 } };
    int written = out->len > 0 ? transport_try_write(transport, out->data, out->len, &fds[0].events)
                               : -EAGAIN;
    int read = transport_try_read(transport, &fds[0].events);

    if (written > 0)
        g_byte_array_remove_range(out, 0, (guint)written);
    /* A peer that has stopped listening may still have answers on their way. */
    if (read != -EAGAIN)
        return read ?: -ECONNRESET;
    if (written != -EAGAIN)
        return written;

    int ready = (int)TEMP_FAILURE_RETRY(poll(fds, 2, timeout_ms));
    eventfd_read(connection->wake_fd, &(eventfd_t){ 0 });
    return ready > 0 ? 0 : -ETIMEDOUT;
}

void http2_run(struct http2 *connection, int idle_ms, http2_on_request *on_request, void *user)
{
    g_autoptr(GByteArray) out = g_byte_array_new();
    bool idle;

    while (process(connection, out, &idle)) {
        for (struct http2_stream *stream; (stream = next_request(connection));)
            on_request(stream, user);
        if (move_bytes(connection, out, idle ? idle_ms : TRANSPORT_FOREVER) < 0)
            break;
    }
    g_mutex_lock(&connection->lock);
    connection->ended = true;
    while (connection->streams.head)
        http2_stream_close(connection->streams.head->data);
    g_mutex_unlock(&connection->lock);
}

bool http2_is_open(struct http2 *connection)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&connection->lock);

    return !connection->ended && nghttp2_session_check_request_allowed(connection->session);
}
