#pragma once

#include "sessiond/api/request.h"

/* POST /v1/sessions: checks the spec, finds room, starts a keeper and waits for its desktop. */
void on_open(struct request *request);
