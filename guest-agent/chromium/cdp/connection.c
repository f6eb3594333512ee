#include "guest-agent/chromium/cdp/connection.h"

#include <glib-unix.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/socket.h>

#include "common/scope.h"

enum {
    READ_SIZE = 256 << 10,
};

struct stream {
    int fd;
    guint read_watch, write_watch;
    GByteArray *in, *out;
    size_t sent;   /* of `out` */
    bool skipping; /* the rest of a message that is too long */
    stream_reader *on_message;
    void (*on_close)(void *user);
    void *user;
};

static gboolean on_readable(int fd, GIOCondition condition, void *user)
{
    struct stream *stream = user;
    GByteArray *in = stream->in;
    guint had = in->len;

    g_byte_array_set_size(in, had + READ_SIZE);

    ssize_t got = recv(fd, in->data + had, READ_SIZE, MSG_DONTWAIT);
    g_byte_array_set_size(in, had + (guint)MAX(got, 0));
    if (got < 0 && errno == EAGAIN)
        return G_SOURCE_CONTINUE;
    if (got <= 0) {
        stream->read_watch = 0;
        stream->on_close(stream->user);
        return G_SOURCE_REMOVE;
    }

    uint8_t *start = in->data;
    uint8_t *end = in->data + in->len;
    for (uint8_t *nul = memchr(start + had, 0, (size_t)got); nul;
         nul = memchr(start, 0, (size_t)(end - start))) {
        if (!stream->skipping)
            stream->on_message((char *)start, (size_t)(nul - start), stream->user);
        stream->skipping = false;
        start = nul + 1;
    }
    if (stream->skipping || end - start > STREAM_MAX_MESSAGE) {
        stream->skipping = true;
        start = end;
    }
    if (start > in->data)
        g_byte_array_remove_range(in, 0, (guint)(start - in->data));
    return G_SOURCE_CONTINUE;
}

static gboolean on_writable(int fd, GIOCondition condition, void *user)
{
    struct stream *stream = user;
    ssize_t sent = send(fd, stream->out->data + stream->sent, stream->out->len - stream->sent,
                        MSG_DONTWAIT | MSG_NOSIGNAL);

    stream->sent += (size_t)MAX(sent, 0);
    if (sent < 0 ? errno == EAGAIN : stream->sent < stream->out->len)
        return G_SOURCE_CONTINUE;
    g_byte_array_unref(stream->out);
    stream->out = g_byte_array_new();
    stream->sent = 0;
    stream->write_watch = 0;
    return G_SOURCE_REMOVE;
}

struct stream *stream_new(int fd, stream_reader *on_message, void (*on_close)(void *user),
                          void *user)
{
    struct stream *stream = g_new(struct stream, 1);

    *stream = (struct stream){ .fd = fd,
                               .read_watch = g_unix_fd_add(fd, G_IO_IN, on_readable, stream),
                               .in = g_byte_array_new(),
                               .out = g_byte_array_new(),
                               .on_message = on_message,
                               .on_close = on_close,
                               .user = user };
    return stream;
}

void stream_free(struct stream *stream)
{
    if (!stream)
        return;
    g_clear_handle_id(&stream->read_watch, g_source_remove);
    g_clear_handle_id(&stream->write_watch, g_source_remove);
    close_fd(&stream->fd);
    g_byte_array_unref(stream->in);
    g_byte_array_unref(stream->out);
    g_free(stream);
}

void stream_send(struct stream *stream, const char *text, size_t size, const char *ending)
{
    if (stream->out->len + size > STREAM_MAX_BACKLOG) {
        /* The reader then meets the end of the stream. */
        shutdown(stream->fd, SHUT_RDWR);
        return;
    }
    g_byte_array_append(stream->out, (const uint8_t *)text, (guint)size);
    g_byte_array_append(stream->out, (const uint8_t *)ending, (guint)strlen(ending) + 1);
    if (!stream->write_watch)
        stream->write_watch = g_unix_fd_add(stream->fd, G_IO_OUT, on_writable, stream);
}
