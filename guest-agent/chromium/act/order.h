/* Keeping an action from overtaking what the one before it began. */
#pragma once

#include <stdbool.h>

#include "common/failure.h"

/* A batch begins. */
void order_begin(void);

/* surface.h's `await_turn`. Fails if that would wait for a person, or for too long. */
int order_await(const json_t *action, bool follows, struct failure *failure);
