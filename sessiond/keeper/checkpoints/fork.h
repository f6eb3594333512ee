/* The parent's side of a fork. sessiond starts the new session. */
#pragma once

#include "sessiond/keeper/core/client.h"

/* Checks the request and answers {"spec"} for the new session. Changes nothing. */
void fork_plan(struct client *client);

/* Answers {"checkpoint", "outside"} with the checkpoint as a stream for the new vault. */
void fork_send(struct client *client);

/* On the new session's side: answers its `origin`, for a request that is repeated. */
void fork_origin(struct client *client);

/* 409 if the session has a `write` folder, which `what` ("fork" or "reset") could not undo. */
int fork_check_folders(const char *what, struct failure *failure);
