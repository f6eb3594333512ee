/* One request and its response on an HTTP/2 connection, for a thread that may wait. One thread may
 * read while another writes. */
#pragma once

#include "sessiond/egress/http/body.h"
#include "sessiond/egress/http2/state.h"

/* Starts a request with these fields. Every wait on it ends when the peer of `watched_fd` leaves.
 * NULL if the connection takes no more. */
struct http2_stream *http2_request(struct http2 *connection, const GArray *fields, bool has_body,
                                   int watched_fd);
int http2_respond(struct http2_stream *stream, const struct head *head, bool has_body);

/* Waits for the peer's head, and moves it to `head`. -EAGAIN if the peer refused the request
 * without acting on it, -EPROTONOSUPPORT if it wants HTTP/1.1, -ENODATA if it is gone, and
 * -EBADMSG and -EMSGSIZE for a head that cannot be used. */
int http2_read_head(struct http2_stream *stream, struct head *head, bool *has_body);

/* Hands the peer's body to `sink`. If it was whole, returns 0 and moves the trailers to `trailers`,
 * unless that is NULL. */
int http2_pour(struct http2_stream *stream, body_sink *sink, void *user, struct head *trailers);

/* From now on what arrives is dropped, and http2_pour fails. */
void http2_stop_reading(struct http2_stream *stream);

int http2_write(struct http2_stream *stream, const char *data, size_t size);

/* `trailers` may be NULL. */
void http2_end(struct http2_stream *stream, const struct head *trailers);

/* Breaks the stream off with one of nghttp2's error codes. A response's body goes out first, as far
 * as it was written. */
void http2_reset(struct http2_stream *stream, uint32_t error);

/* What is unfinished is reset. */
void http2_release(struct http2_stream *stream);
