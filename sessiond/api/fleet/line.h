/* An HTTPS client that one thread uses at a time: a libsoup session on a main context of its own,
 * so that a handler can wait for a peer and for its client's leaving at once. */
#pragma once

#include <libsoup/soup.h>
#include <stdbool.h>

#include "common/failure.h"

struct line {
    char *purpose;
    GMainContext *context;
    SoupSession *session;
    GCancellable *cancel;
    GSource *watch;
    int64_t idle_since_ms;
};

/* While this is in scope, what the thread starts runs on the line's context. */
#define ON_LINE(line) \
    g_autoptr(GMainContextPusher) pusher = g_main_context_pusher_new((line)->context)

/* Loads --fleet-ca. */
int lines_configure(struct failure *failure);

/* Lines of one `purpose` are kept with their connections; NULL gives one for a single use.
 * `cancel` fires when the socket `client` (or -1) hangs up. */
struct line *line_take(const char *purpose, int client);

/* Nothing may be pending. A line that was cancelled is not kept. */
void line_return(struct line *line);

/* A request that carries the fleet's proof, and accepts only the Service's certificate. `path`
 * and `query` (or NULL) are escaped. `patient`: the peer may leave what we send unread for long. */
SoupMessage *line_message(const char *method, const char *address, const char *path,
                          const char *query, bool patient);

/* Sets a body that is sent again if a kept connection turns out to be closed. */
void line_set_body(SoupMessage *message, GBytes *body);

/* A callback that puts its result in the GAsyncResult * that `slot` points to, and the wait. */
void line_store_result(GObject *source, GAsyncResult *result, void *slot);
void line_await(struct line *line, GAsyncResult **slot);

/* Reads some of a response's body: 0 at its end, negative if it was cut or the client left. */
ssize_t line_read(struct line *line, GInputStream *body, void *buffer, size_t size);

/* Closes a body, without reading on unless it is `whole`. Takes NULL. */
void line_close_body(struct line *line, GInputStream *body, bool whole);
