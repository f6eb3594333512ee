/* Tells the changes on the screen that an agent should wait for from those that go on for ever:
 * a blinking caret, and a small spinner. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/protocol/rect.h"

enum {
    MOTION_MAX_SPOTS = 8,
};

/* Starts zeroed. */
struct motion {
    /* Small places that changed lately. */
    struct spot {
        struct rect box;
        int64_t first_ms, last_ms;
    } spots[MOTION_MAX_SPOTS];
};

/* Whether a tight box round changed pixels has a caret's shape. */
bool motion_is_caret(struct rect box);

/* Takes in such a box, and says whether it is worth waiting for. */
bool motion_note(struct motion *motion, struct rect box, int64_t now_ms);
