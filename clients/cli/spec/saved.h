/* `mayfly open --from`: gives the daemon a saved state. */
#pragma once

#include "clients/cli/shell/command.h"

/* Uploads the file, and returns the spec's "from". NULL on failure. */
json_t *saved_upload(struct invocation *invocation, struct failure *failure);
