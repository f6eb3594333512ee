#include "sessiond/egress/http2/state.h"

#include <sys/eventfd.h>

#include "common/scope.h"

struct http2_stream *http2_stream_new(struct http2 *connection)
{
    struct http2_stream *stream = g_new(struct http2_stream, 1);

    *stream = (struct http2_stream){ .connection = connection,
                                     .watched_fd = -1,
                                     .closing_fd = -1,
                                     .in = g_string_new(NULL),
                                     .out = g_string_new(NULL) };
    head_init(&stream->head);
    head_init(&stream->trailers);
    g_queue_push_tail(&connection->streams, stream);
    return stream;
}

void http2_stream_wake(const struct http2_stream *stream)
{
    for (const GSList *each = stream->waiters; each; each = each->next)
        eventfd_write(GPOINTER_TO_INT(each->data), 1);
}

void http2_stream_close(struct http2_stream *stream)
{
    stream->closed = true;
    g_queue_remove(&stream->connection->streams, stream);
    g_queue_remove(&stream->connection->arrived, stream);
    close_fd(&stream->closing_fd);
    http2_stream_wake(stream);
    if (!stream->in_use)
        http2_stream_free(stream);
}

void http2_stream_free(struct http2_stream *stream)
{
    if (stream->connection->role != HTTP2_CLIENT)
        close_fd(&stream->watched_fd);
    head_clear(&stream->head);
    head_clear(&stream->trailers);
    g_string_free(stream->in, TRUE);
    g_string_free(stream->out, TRUE);
    g_clear_pointer(&stream->out_trailers, g_array_unref);
    g_free(stream);
}
