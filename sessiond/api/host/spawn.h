/* Starting a keeper, for an open or for the pool. */
#pragma once

#include <jansson.h>
#include <sys/types.h>

/* Returns our end of its channel, or a negative errno. The keeper outlives us. */
int spawn_keeper(const char *id, pid_t *pid);

/* A new object: what a keeper needs of the daemon's settings. */
json_t *spawn_settings(void);
