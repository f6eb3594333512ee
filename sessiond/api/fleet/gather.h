/* Brings here what other hosts hold. */
#pragma once

#include "sessiond/api/http/request.h"

/* Moves an uploaded saved state from the host `name`, still sealed. Returns a descriptor. */
int gather_saved(const struct request *request, const char *name, const char *id,
                 struct failure *failure);

/* In a fleet, adds the other hosts' sessions to the list `reply`, and the hosts that did not
 * answer. */
void gather_sessions(const struct request *request, json_t *reply);

/* Has the other hosts prune as well, and adds their counts and `unreachable` to `counts`. */
void gather_pruned(const struct request *request, json_t *counts);
