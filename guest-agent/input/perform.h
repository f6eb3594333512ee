/* The keyboard's and the pointer's actions. */
#pragma once

#include <stdbool.h>

#include "common/failure.h"

enum {
    PERFORM_UNAWAITED = 1
};

/* How far a click on the browser must have come. */
enum confirmation {
    CONFIRM_EFFECTS, /* it has had all its effects, on windows and the focus too */
    CONFIRM_HANDLED, /* the page has handled it */
    CONFIRM_SENT,    /* X has it */
};

/* Performs a normal action, and waits until it has had its effect. With a lesser `confirmation` it
 * may give PERFORM_UNAWAITED instead, and the caller owes the click a barrier. */
int perform_action(json_t *action, enum confirmation confirmation, struct failure *failure);
