/* How Chromium is set up: its policies, preferences and flags, from share/mayfly/guest. */
#pragma once

#include <glib.h>

#include "common/failure.h"

/* Writes the policies, and readies the profile, which may be one that a browser left running. */
int profile_prepare(const json_t *spec, struct failure *failure);

/* The command line, or NULL. */
GStrv profile_command(const char *program, struct failure *failure);
