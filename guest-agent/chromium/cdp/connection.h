/* NUL-ended messages over a socket, as DevTools frames them. Never blocks. */
#pragma once

#include <stddef.h>

enum {
    /* A longer one is passed over: a page can make the browser send one, as with console.log. */
    STREAM_MAX_MESSAGE = 128 << 20,
    STREAM_MAX_BACKLOG = 256 << 20,
};

struct stream;

/* `text` is followed by its NUL, and may be altered. Must not free the stream. */
typedef void stream_reader(char *text, size_t size, void *user);

/* Takes `fd`. `on_close` runs when the peer goes or the backlog is too long, and must free the
 * stream. */
struct stream *stream_new(int fd, stream_reader *on_message, void (*on_close)(void *user),
                          void *user);
void stream_free(struct stream *stream);

/* Sends one message: `size` bytes of `text`, then `ending`. */
void stream_send(struct stream *stream, const char *text, size_t size, const char *ending);
