/* Finds the daemon that the environment selects, and starts and stops the user's own. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "common/failure.h"

/* With `start`, starts the state folder's daemon if none runs. */
int daemon_find(bool start, char **url, char **token, struct failure *failure);

/* `flags` are those of `serve`. If they are NULL, a daemon that already runs will do. */
int daemon_start(GPtrArray *flags, struct failure *failure);

/* Returns once the state folder has no daemon. */
int daemon_stop(struct failure *failure);
