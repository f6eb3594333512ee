/* The actions `click`, `move` and `drag` on refs. */
#pragma once

#include "guest-agent/input/input.h"

bool pointing_takes(const json_t *action);

/* From a task. */
int pointing_act(json_t *action, enum confirmation confirmation, struct failure *failure);
