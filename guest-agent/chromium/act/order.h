/* Keeping an action from overtaking what the one before it began. */
#pragma once

#include <stdbool.h>

#include "common/failure.h"

/* A batch begins. */
void order_begin(void);

/* Whether the batch has done more than look and wait. */
bool order_has_acted(void);

/* From a task, before each action. Fails if that would wait for a person, or for too long. */
int order_await(const json_t *action, struct failure *failure);
