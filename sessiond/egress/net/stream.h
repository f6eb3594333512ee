/* One side of a connection, plain or TLS, for a thread that may wait. */
#pragma once

#include <glib.h>
#include <openssl/ssl.h>
#include <stdbool.h>

enum {
    STREAM_FOREVER = -1
};

/* Rewrites bytes in place. A negative errno ends the stream. */
typedef int stream_filter(GByteArray *bytes, void *user);

struct stream {
    int fd; /* -1 while closed */
    /* If not -1, a socket whose peer's leaving ends every wait with -ECANCELED. */
    int watched_fd;
    SSL *tls;
    GByteArray *in;        /* read, and not yet consumed */
    stream_filter *filter; /* or NULL; for what stream_relay takes from here */
    void *filter_user;
    bool aborted;
};

#define STREAM_CLOSED ((struct stream){ -1, -1, NULL, NULL })

#define AUTO_STREAM __attribute__((cleanup(stream_close)))

/* Takes `fd`. */
void stream_open(struct stream *stream, int fd, int watched_fd);
void stream_close(struct stream *stream);
/* Moves it out, and leaves it closed. */
struct stream stream_take(struct stream *stream);

/* Adds to `in`. 1 if it did, 0 at the end of the stream, or a negative errno. */
int stream_fill(struct stream *stream, int timeout_ms);
void stream_consume(struct stream *stream, size_t size);
int stream_write(struct stream *stream, const void *data, size_t size);

/* These do not wait. They return -EAGAIN instead, and add what to poll for to `events`. */
int stream_try_read(struct stream *stream, short *events);
int stream_try_write(struct stream *stream, const void *data, size_t size, short *events);

/* The settings that a stream's TLS needs. NULL without memory. */
SSL_CTX *stream_new_context(const SSL_METHOD *method);

/* Takes `tls`, and shakes hands. What `in` holds is the start of the handshake. */
int stream_start_tls(struct stream *stream, SSL *tls);

/* What was agreed by ALPN, or NULL. */
char *stream_protocol(const struct stream *stream);
bool stream_speaks_http2(const struct stream *stream);

/* Whether it is open and its peer has neither spoken nor left. */
bool stream_is_idle(struct stream *stream);
bool peer_has_left(int fd);

/* Ends our side, and drops what the peer still sends, so that no reset overtakes our last words. */
void stream_finish(struct stream *stream);

/* Has it end with a reset instead, which no peer takes for the end of a message. */
void stream_abort(struct stream *stream);

/* Whether the peer's TLS ended without its closing alert, and has ours end so. */
bool stream_ended_ragged(const struct stream *stream);
void stream_end_ragged(struct stream *stream);

/* Copies both ways, `in` first, until both have ended or one breaks. `on_sent`, if not NULL,
 * runs whenever bytes have gone from `one` to `other`. */
void stream_relay(struct stream *one, struct stream *other, void (*on_sent)(void *user),
                  void *user);
