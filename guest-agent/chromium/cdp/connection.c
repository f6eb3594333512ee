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

struct connection {
    int fd;
    guint read_watch, write_watch;
    GByteArray *in, *out;
    size_t sent;   /* of `out` */
    bool skipping; /* the rest of a message that is too long */
    connection_reader *on_message;
    void (*on_close)(void *user);
    void *user;
};

static gboolean on_readable(int fd, GIOCondition condition, void *user)
{
    struct connection *connection = user;
    GByteArray *in = connection->in;
    guint had = in->len;

    g_byte_array_set_size(in, had + READ_SIZE);

    ssize_t got = recv(fd, in->data + had, READ_SIZE, MSG_DONTWAIT);
    g_byte_array_set_size(in, had + (guint)MAX(got, 0));
    if (got < 0 && errno == EAGAIN)
        return G_SOURCE_CONTINUE;
    if (got <= 0) {
        connection->read_watch = 0;
        connection->on_close(connection->user);
        return G_SOURCE_REMOVE;
    }

    uint8_t *start = in->data;
    uint8_t *end = in->data + in->len;
    for (uint8_t *nul = memchr(start + had, 0, (size_t)got); nul;
         nul = memchr(start, 0, (size_t)(end - start))) {
        if (!connection->skipping)
            connection->on_message((char *)start, (size_t)(nul - start), connection->user);
        connection->skipping = false;
        start = nul + 1;
    }
    if (connection->skipping || end - start > CONNECTION_MAX_MESSAGE) {
        connection->skipping = true;
        start = end;
    }
    if (start > in->data)
        g_byte_array_remove_range(in, 0, (guint)(start - in->data));
    return G_SOURCE_CONTINUE;
}

static gboolean on_writable(int fd, GIOCondition condition, void *user)
{
    struct connection *connection = user;
    ssize_t sent = send(fd, connection->out->data + connection->sent,
                        connection->out->len - connection->sent, MSG_DONTWAIT | MSG_NOSIGNAL);

    connection->sent += (size_t)MAX(sent, 0);
    if (sent < 0 ? errno == EAGAIN : connection->sent < connection->out->len)
        return G_SOURCE_CONTINUE;
    g_byte_array_unref(connection->out);
    connection->out = g_byte_array_new();
    connection->sent = 0;
    connection->write_watch = 0;
    return G_SOURCE_REMOVE;
}

struct connection *connection_new(int fd, connection_reader *on_message,
                                  void (*on_close)(void *user), void *user)
{
    struct connection *connection = g_new(struct connection, 1);

    *connection =
        (struct connection){ .fd = fd,
                             .read_watch = g_unix_fd_add(fd, G_IO_IN, on_readable, connection),
                             .in = g_byte_array_new(),
                             .out = g_byte_array_new(),
                             .on_message = on_message,
                             .on_close = on_close,
                             .user = user };
    return connection;
}

void connection_free(struct connection *connection)
{
    if (!connection)
        return;
    g_clear_handle_id(&connection->read_watch, g_source_remove);
    g_clear_handle_id(&connection->write_watch, g_source_remove);
    close_fd(&connection->fd);
    g_byte_array_unref(connection->in);
    g_byte_array_unref(connection->out);
    g_free(connection);
}

void connection_send(struct connection *connection, const char *text, size_t size,
                     const char *ending)
{
    if (connection->out->len + size > CONNECTION_MAX_BACKLOG) {
        /* The reader then meets the end of the connection. */
        shutdown(connection->fd, SHUT_RDWR);
        return;
    }
    g_byte_array_append(connection->out, (const uint8_t *)text, (guint)size);
    g_byte_array_append(connection->out, (const uint8_t *)ending, (guint)strlen(ending) + 1);
    if (!connection->write_watch)
        connection->write_watch = g_unix_fd_add(connection->fd, G_IO_OUT, on_writable, connection);
}
