#pragma once

#include "sessiond/api/http/request.h"

/* POST /v1/sessions: checks the spec, finds room, starts a keeper and waits for its desktop. */
void on_open(struct request *request);

/* POST /fork: the same, with the parent's spec and one of its checkpoints. */
void on_fork(struct request *request);

/* Opens a session for the request's caller and does not respond. Its entry holds `mark` as "mcp".
 */
int open_for_model(struct request *request, json_t *spec, const char *mark,
                   char id[static SESSION_ID_SIZE], struct failure *failure);
