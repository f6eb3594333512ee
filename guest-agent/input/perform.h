/* The keyboard's and the pointer's actions. */
#pragma once

#include <stdbool.h>

#include "common/failure.h"

enum {
    PERFORM_UNAWAITED = 1
};

/* Performs a normal action, and waits until it has had its effect. If `hurried`, a click on the
 * browser gives PERFORM_UNAWAITED instead, and the caller owes it a barrier. */
int perform_action(json_t *action, bool hurried, struct failure *failure);
