/* From the spec's limits to those in force. */
#pragma once

#include "sessiond/guest/guest.h"
#include "sessiond/machine/cgroup.h"

/* Sets the limits on `cgroup` and lists them in the object `enforced`. A default that the host
 * cannot enforce is left out; a limit that the spec asks for is refused. */
int budget_apply(const struct cgroup *cgroup, const struct guest_limits *limits, json_t *enforced,
                 struct failure *failure);
