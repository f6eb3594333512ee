/* The actions `click`, `move` and `drag` on refs. */
#pragma once

#include "guest-agent/input/input.h"

bool pointing_takes(const json_t *action);

/* From a task. A click that the page would give to another element is kept from it. */
int pointing_act(json_t *action, enum haste haste, struct failure *failure);
