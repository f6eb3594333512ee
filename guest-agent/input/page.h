/* What X cannot do for a page, which runs in another process than the browser's window. The input
 * thread sends such errands to the main loop, and waits. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "guest-agent/input/pointer.h"

enum errand_kind {
    /* Wait until the active page has handled the input that it was sent. These end at once if it
     * cannot answer: there is none, it is being replaced, or it shows a dialog. */
    ERRAND_INPUT,
    ERRAND_FRAME, /* and has begun a frame */

    /* True if the page shows within moments that it has handled a click at `at`. */
    ERRAND_CLICK,
    /* True if the page has kept the browser's context menu from opening. */
    ERRAND_OWN_MENU,
    /* True if `at` lies on the page, whose wheel is then turned by exactly `by` pixels. */
    ERRAND_WHEEL,
};

struct errand {
    enum errand_kind kind;
    struct point at, by;
    int64_t since_ms; /* on the wall clock, from before the click was sent */
};

typedef void errand_done(bool outcome, void *user);

/* Called on the main loop. It calls `done` exactly once, now or later. */
typedef void errand_runner(struct errand errand, errand_done *done, void *user);

void page_use_runner(errand_runner *runner);

/* From the input thread. The outcome as 1 or 0, -ETIMEDOUT or -ECANCELED. */
int page_run(struct errand errand);
