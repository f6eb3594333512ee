/* An HTTP/2 connection, by nghttp2. One thread runs it, and others use its streams. */
#pragma once

#include "sessiond/egress/http2/state.h"

enum {
    HTTP2_MAX_STREAMS = 256 /* all that Chromium would use */
};

/* Gets a request's stream, which it must release. It must not wait. */
typedef void http2_on_request(struct http2_stream *stream, void *user);

/* Borrows `transport`, whose `in` may hold the first bytes. NULL without memory or descriptors. */
struct http2 *http2_new(struct transport *transport, enum http2_role role);

/* After http2_run has returned and every stream is released. */
void http2_free(struct http2 *connection);

/* Moves bytes until the connection ends, or has had no stream for `idle_ms`. Then closes every
 * stream. `on_request` is NULL for a client. */
void http2_run(struct http2 *connection, int idle_ms, http2_on_request *on_request, void *user);

/* Whether a client can start another request on it. */
bool http2_is_open(struct http2 *connection);
