/* Tenants' tokens. A launcher is {"id", "name", "ceiling", "max_sessions"}; only a hash of its
 * token is kept. */
#pragma once

#include "common/failure.h"

int launchers_load(struct failure *failure);

/* A copy of the launcher whose token this is, or NULL. */
json_t *launchers_find(const char *token);

json_t *launchers_list(void);

/* `body` is what POST /v1/tokens takes, and `*out` the new launcher with its "token". Both give in
 * `*news` what the fleet must be told. */
int launchers_add(json_t *body, json_t **out, json_t **news, struct failure *failure);
int launchers_revoke(const char *name_or_id, json_t **news, struct failure *failure);

/* For a fleet. `news` and the export are {"launchers": {DIGEST: launcher}, "revoked": {DIGEST:
 * true}}, of which either may be absent. Hosts that know the same have the same digest. */
int launchers_merge(const json_t *news, struct failure *failure);
json_t *launchers_export(void);
char *launchers_digest(void);
