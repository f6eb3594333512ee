/* Takes a call up again after the daemon has restarted under it, so that no question is lost. */
#pragma once

#include "clients/cli/client/client.h"

/* How long to wait for the daemon: a minute, or as long as one of these actions, which may be
 * NULL, would wait for a person. */
int64_t resume_patience_s(const json_t *actions);

/* Waits for the daemon, which may come back at another address, and returns whether it did. With
 * `start`, starts the user's own if nobody else does. `*resumable` says whether the session holds a
 * call with that Idempotency-Key, so that sending it again repeats nothing. */
bool resume_await(struct client *client, const char *key, int64_t patience_s, bool start,
                  bool *resumable);

/* Whether the failure says that a host of the fleet, or the daemon behind a proxy, has gone. */
bool resume_is_gateway_failure(const struct failure *failure);
