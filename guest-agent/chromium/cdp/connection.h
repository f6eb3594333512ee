/* NUL-ended messages over a socket, as DevTools frames them. Never blocks. */
#pragma once

#include <stddef.h>

enum {
    /* A longer one is passed over: a page can make the browser send one, as with console.log. */
    CONNECTION_MAX_MESSAGE = 128 << 20,
    CONNECTION_MAX_BACKLOG = 256 << 20,
};

struct connection;

/* `text` is followed by its NUL, and may be altered. Must not free the connection. */
typedef void connection_reader(char *text, size_t size, void *user);

/* Takes `fd`. `on_close` runs when the peer goes or the backlog is too long, and must free the
 * connection. */
struct connection *connection_new(int fd, connection_reader *on_message,
                                  void (*on_close)(void *user), void *user);
void connection_free(struct connection *connection);

/* Sends one message: `size` bytes of `text`, then `ending`. */
void connection_send(struct connection *connection, const char *text, size_t size,
                     const char *ending);
