/* The one way in which a session ends, whether it was asked to, ran out of time, broke, or never
 * got started. */
#pragma once

#include "sessiond/keeper/core/client.h"
#include "sessiond/keeper/core/session.h"

/* The session's `on_close`: stops its work, destroys its parts and signs its receipt. */
void close_begin(enum session_state before);

/* Answers with the receipt once the key is gone. */
void close_on_request(struct client *client);

/* Runs the keeper until its session has ended. */
void close_await(void);
