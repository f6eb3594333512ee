/* Tells a blinking caret from news, so that a still page with a focused field records nothing. */
#pragma once

#include "viewer/scene/scene.h"

enum {
    BLINK_MAX_WIDTH = 3,
    BLINK_MAX_HEIGHT = 96,
};

/* Starts zeroed. */
struct blink {
    struct rect area;
    int known; /* how many of `looks` are filled */
    uint32_t looks[2][BLINK_MAX_WIDTH * BLINK_MAX_HEIGHT];
};

/* Whether `area`, which holds all that changed since the last frame, is a thin bar that looks just
 * as it did in an earlier frame with nothing else between. If not, the caller must record it. */
bool blink_repeats(struct blink *blink, struct scene *scene, struct rect area);
