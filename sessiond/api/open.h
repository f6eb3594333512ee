#pragma once

#include "sessiond/api/request.h"

/* POST /v1/sessions: checks the spec, finds room, starts a keeper and waits for its desktop. */
void on_open(struct request *request);

/* POST /fork: the same, with the parent's spec and one of its checkpoints. */
void on_fork(struct request *request);
