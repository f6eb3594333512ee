/* sessiond's two calls that wait for a desktop. If one fails, the session closes first. */
#pragma once

#include "common/channel.h"

/* Serves `warm`, for the pool, and answers once a blank page is painted. Until its claim, nothing
 * listens in the desktop's network namespace, so nothing goes in or out. */
void open_for_pool(struct call *call, struct message *request, void *user);

/* Serves `start`, which claims the desktop if `warm` came before. Answers once it takes input. */
void open_session(struct call *call, struct message *request, void *user);

/* Does nothing if the call has had its answer. */
void open_fail(const struct failure *failure);
