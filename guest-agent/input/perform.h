/* The keyboard's and the pointer's actions. */
#pragma once

#include <stdbool.h>

#include "common/failure.h"

enum {
    PERFORM_UNAWAITED = 1
};

/* How far a click on the browser must have come. */
enum haste {
    HASTE_NONE,    /* it has had all its effects, on windows and the focus too */
    HASTE_HANDLED, /* the page has handled it */
    HASTE_SENT,    /* X has it */
};

/* Performs a normal action, and waits until it has had its effect. With `haste` it may give
 * PERFORM_UNAWAITED instead, and the caller owes the click a barrier. */
int perform_action(json_t *action, enum haste haste, struct failure *failure);
