/* Runs the stock age program on bytes in memory. Both block, and return NULL on failure. */
#pragma once

#include <glib.h>

#include "common/failure.h"

/* `program` is age's path; `recipients` is a validated array. */
GBytes *age_seal(const char *program, const json_t *recipients, GBytes *plain,
                 struct failure *failure);

/* `identity` is the content of an identity file. */
GBytes *age_open(const char *program, GBytes *identity, GBytes *sealed, struct failure *failure);
