#pragma once

#include "common/channel.h"

/* Serves sessiond's `start`: answers once the desktop takes input, or once nothing is left of it.
 */
void start_session(struct call *call, struct message *request, void *user);

/* Answers the `start` that is still open, if there is one. */
void start_report_failure(const struct failure *failure);
