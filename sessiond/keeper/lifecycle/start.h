/* Opening a session: cold, or by claiming a desktop that waited in the pool. */
#pragma once

#include "common/channel.h"

/* Serves sessiond's `start`. Answers once the desktop takes input, or nothing is left of it. */
void start_session(struct call *call, struct message *request, void *user);
