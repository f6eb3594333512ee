#include "guest-agent/desktop/motion.h"

#include <glib.h>

enum {
    CARET_MAX_WIDTH = 2,
    CARET_MIN_HEIGHT = 8,
    CARET_MAX_HEIGHT = 160,
    SPOT_MAX_SIDE = 80,
    /* A switch or a check mark has finished its transition by then; a spinner has not. */
    SPOT_PATIENCE_MS = 500,
    SPOT_MAX_PAUSE_MS = 400,
};

bool motion_is_caret(struct rect box)
{
    return box.width <= CARET_MAX_WIDTH && box.height >= CARET_MIN_HEIGHT &&
           box.height <= CARET_MAX_HEIGHT;
}

static bool is_small(struct rect box)
{
    return box.width <= SPOT_MAX_SIDE && box.height <= SPOT_MAX_SIDE;
}

bool motion_note(struct motion *motion, struct rect box, int64_t now_ms)
{
    struct spot *vacant = NULL;

    if (motion_is_caret(box))
        return false;
    if (!is_small(box))
        return true;
    for (struct spot *spot = motion->spots; spot < motion->spots + MOTION_MAX_SPOTS; spot++) {
        struct rect both = rect_union(spot->box, box);

        if (spot->box.width == 0 || now_ms - spot->last_ms > SPOT_MAX_PAUSE_MS) {
            vacant = spot;
        } else if (is_small(both)) {
            spot->box = both;
            spot->last_ms = now_ms;
            return now_ms - spot->first_ms < SPOT_PATIENCE_MS;
        }
    }
    if (vacant)
        *vacant = (struct spot){ box, now_ms, now_ms };
    return true;
}
