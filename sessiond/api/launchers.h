/* Tenants' tokens. A launcher is {"id", "name", "ceiling", "max_sessions"}; only a hash of its
 * token is kept. */
#pragma once

#include "sessiond/api/request.h"

int launchers_load(struct failure *failure);

/* A copy of the launcher whose token this is, or NULL. */
json_t *launchers_find(const char *token);

void on_launcher_add(struct request *request);
void on_launcher_list(struct request *request);
void on_launcher_revoke(struct request *request);
