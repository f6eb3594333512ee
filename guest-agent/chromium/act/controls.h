/* The actions that go to the browser itself and not through the keyboard or pointer. */
#pragma once

#include <stdbool.h>

#include "common/failure.h"

bool controls_take(const json_t *action);

/* From a task: performs an action that controls_take. `evaluate` sets `*value` to a string. */
int controls_act(json_t *action, json_t **value, struct failure *failure);
