/* Which of the host's folders a guest may be given. */
#pragma once

#include <stdbool.h>

#include "common/failure.h"

/* Checks the spec's `folders` (NULL is none) and rewrites each entry in place, with `host`
 * resolved and `guest` and `mode` filled in. */
int folders_validate(json_t *folders, const char *state_dir, struct failure *failure);

/* Whether one of two canonical paths is the other or lies below it. */
bool folders_overlap(const char *one, const char *other);
