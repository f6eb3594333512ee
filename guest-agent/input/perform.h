#pragma once

#include "common/failure.h"

/* Performs a normal action, and waits until it has had its effect. */
int perform_action(json_t *action, struct failure *failure);
