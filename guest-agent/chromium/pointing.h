/* The actions `click` and `move` on a ref. */
#pragma once

#include "guest-agent/input/input.h"

/* From a task. A click that the page would give to another element is kept from it. */
int pointing_act(json_t *action, enum haste haste, struct failure *failure);
