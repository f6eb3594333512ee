/* The daemon's HTTP API. Every call blocks; those that return a pointer give NULL on failure. */
#pragma once

#include <libsoup/soup.h>

#include "clients/cli/shell/command.h"
#include "clients/cli/shell/draft.h"
#include "sessiond/state/state.h"

enum {
    ID_LENGTH = SESSION_ID_SIZE - 1
};

struct client {
    SoupSession *http;
    char *url;
    char *token;
    char *session; /* the full id, once client_choose_session has run */
};

/* The daemon that the environment selects. With `start`, starts the user's own if none runs. */
struct client *client_new(bool start, struct failure *failure);
void client_free(struct client *client);

/* Connects, if that is not done yet, and for a command in a session chooses the session. */
int client_attach(struct invocation *invocation, struct failure *failure);

/* `prefix` may be NULL if exactly one session is open. */
int client_choose_session(struct client *client, const char *prefix, struct failure *failure);

/* A `path` that does not start with /v1/, and is not /mcp, is under the chosen session. */
SoupMessage *client_message(struct client *client, const char *method, const char *path);
int client_set_json(SoupMessage *message, const json_t *body, struct failure *failure);

/* The body of a successful reply. The API's error becomes `failure`. The thread's current
 * GCancellable stops it. A message that may be waiting for a person outlasts a restart. */
GInputStream *client_send(struct client *client, SoupMessage *message, struct failure *failure);

/* How long to wait for the daemon: a minute, or as long as one of these actions, which may be
 * NULL, would wait for a person. */
int64_t resume_patience_s(const json_t *actions);

/* Waits for the daemon, which may come back at another address, and returns whether it did. With
 * `start`, starts the user's own if nobody else does. `*resumable` says whether the session holds a
 * call with that Idempotency-Key, so that sending it again repeats nothing. */
bool resume_await(struct client *client, const char *key, int64_t patience_s, bool start,
                  bool *resumable);

GBytes *client_read_bytes(GInputStream *body, struct failure *failure);
json_t *client_read_json(GInputStream *body, struct failure *failure);

/* Calls `each` with each line, until it returns other than 0, and returns that. The
 * thread's current GCancellable stops it. */
typedef int client_line_handler(const char *line, void *user, struct failure *failure);
int client_read_lines(GInputStream *body, client_line_handler *each, void *user,
                      struct failure *failure);

/* Streams the reply into the file `path`, which appears only if the reply is whole. */
int client_save(SoupMessage *message, GInputStream *body, const char *path, int64_t *size,
                struct failure *failure);

/* `body` is lent, and may be NULL. */
json_t *client_call(struct client *client, const char *method, const char *path, const json_t *body,
                    struct failure *failure);

/* Streams the rest of `fd` as the body. `name` is shown with the progress. */
json_t *client_upload(struct client *client, const char *method, const char *path, int fd,
                      const char *name, struct failure *failure);

/* These attach first. */
json_t *api_call(struct invocation *invocation, const char *method, const char *path,
                 const json_t *body, struct failure *failure);
int api_download(struct invocation *invocation, const char *route, const char *path,
                 struct failure *failure);

/* Connects without choosing a session, and lists those that have each --label. */
json_t *api_list_sessions(struct invocation *invocation, struct failure *failure);

/* Adds NAME=VALUE, escaped, to the path's query. Nothing if `value` is NULL. */
void query_add(GString *path, const char *name, const char *value);
