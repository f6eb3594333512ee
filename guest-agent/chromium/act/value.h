/* The action `set_value`. */
#pragma once

#include "common/failure.h"

/* From a task. Succeeds only if the field holds the value when it is read back. */
int value_set(json_t *action, struct failure *failure);
