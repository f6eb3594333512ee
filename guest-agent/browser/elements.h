/* The actions on the element that a `ref` names. Call them from a task. */
#pragma once

#include "common/failure.h"

int elements_scroll_to(json_t *action, struct failure *failure);
int elements_set_value(json_t *action, struct failure *failure);
int elements_upload(json_t *action, struct failure *failure);
