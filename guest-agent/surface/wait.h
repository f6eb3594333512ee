/* The action `wait_for`. */
#pragma once

#include "common/failure.h"

/* From a task. */
int wait_for(json_t *action, struct failure *failure);
