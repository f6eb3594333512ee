/* Whether there is a browser to talk to. */
#pragma once

#include <stdbool.h>

#include "common/failure.h"

enum phase {
    PHASE_ABSENT,
    PHASE_OPENING,
    PHASE_OPEN,
    PHASE_FAILED,
};

void phase_set(enum phase next);
bool phase_is(enum phase wanted);

/* It is starting, or its last tab has just gone. */
bool phase_is_returning(void);

/* From a task: waits for a browser that is coming back or has a click still to take, and refuses
 * if there is none. */
int phase_require_open(struct failure *failure);
