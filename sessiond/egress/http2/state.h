/* What the files of this folder share. One lock guards a connection and all of its streams. */
#pragma once

#include <nghttp2/nghttp2.h>

#include "sessiond/egress/http/head.h"
#include "sessiond/egress/net/transport.h"

enum http2_role {
    HTTP2_CLIENT,
    HTTP2_SERVER,
    HTTP2_PROXY, /* a server whose requests name whole URLs */
};

struct http2 {
    enum http2_role role;
    struct transport *transport;
    int wake_fd; /* an eventfd, for when there is something to send */

    GMutex lock;
    nghttp2_session *session;
    GQueue streams; /* those that are not closed */
    GQueue arrived; /* requests whose head is whole, and that nobody has yet */
    bool ended;
};

/* Freed once it is closed and has no user. */
struct http2_stream {
    struct http2 *connection;
    int32_t id;
    bool in_use, closed;
    bool started; /* our request has left */
    bool refused; /* the peer has not acted on it, and says so */
    bool wants_http1;
    int watched_fd;  /* its peer's leaving ends every wait */
    int closing_fd;  /* for a server: that peer, which is closed with the stream */
    GSList *waiters; /* eventfds */

    struct head head, trailers;
    size_t head_size;
    int head_error;
    bool head_done, has_body;
    GString *in;
    bool in_ended, in_dropped;

    GString *out;
    bool responding; /* `out` is the body of a response */
    bool out_ended;
    uint32_t out_error; /* with which to reset the stream once `out` is empty, or 0 */
    GArray *out_trailers;
};

/* These need the lock. */
struct http2_stream *http2_stream_new(struct http2 *connection);
void http2_stream_wake(const struct http2_stream *stream);
void http2_stream_close(struct http2_stream *stream);
void http2_stream_free(struct http2_stream *stream);
