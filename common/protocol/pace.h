/* A limit on a stream of updates that does not delay the few that follow one input. */
#pragma once

#include <glib.h>
#include <stdint.h>

enum {
    PACE_BURST = 4
};

/* `due` is when the update that is made `now` was allowed, at first 0. Returns when the next is:
 * after a calm PACE_BURST go at once, and then one for each `gap`. */
static inline int64_t pace_next(int64_t due, int64_t now, int64_t gap)
{
    return MAX(due, now - (PACE_BURST - 1) * gap) + gap;
}
