/* The one way in which a session ends, whether it was asked to, ran out of time, broke, or never
 * got started. */
#pragma once

#include "sessiond/keeper/client.h"

/* `reason` is the receipt's. `by` may be NULL. Only the first call counts. */
void close_session(const char *reason, const char *by);
void close_after_failure(const struct failure *failure);

/* Answers with the receipt once the key is gone. */
void close_on_request(struct client *client);

/* The 410 that a request gets meanwhile. */
int close_explain(struct failure *failure);

/* Runs the keeper until its session has ended. */
void close_await(void);
