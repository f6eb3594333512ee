/* Tenants' tokens. A launcher is {"id", "name", "ceiling", "max_sessions"}; only a hash of its
 * token is kept. */
#pragma once

#include "sessiond/api/request.h"

int launchers_load(struct failure *failure);

/* A copy of the launcher whose token this is, or NULL. */
json_t *launchers_find(const char *token);

/* For a fleet. `news` and the export are {"launchers": {DIGEST: launcher}, "revoked": {DIGEST:
 * true}}, of which either may be absent. Hosts that know the same have the same digest. */
int launchers_merge(const json_t *news, struct failure *failure);
json_t *launchers_export(void);
char *launchers_digest(void);

void on_launcher_add(struct request *request);
void on_launcher_list(struct request *request);
void on_launcher_revoke(struct request *request);
