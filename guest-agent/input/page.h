/* What X cannot do for a page, which runs in another process than the browser's window. The input
 * thread sends such requests to the main loop, and waits. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/protocol/rect.h"

enum page_request_kind {
    /* Wait until the active page has handled the input that it was sent. These end at once if it
     * cannot answer: there is none, it is being replaced, or it shows a dialog. */
    PAGE_INPUT,
    PAGE_FRAME, /* and has begun a frame */

    /* True if the page shows within moments that it has handled a click at `at`. */
    PAGE_CLICK,
    /* True if the page has kept the browser's context menu from opening. */
    PAGE_OWN_MENU,
    /* True if `at` lies on the page, whose wheel is then turned by exactly `by` pixels. */
    PAGE_WHEEL,
};

struct page_request {
    enum page_request_kind kind;
    struct point at, by;
    int64_t since_ms; /* on the wall clock, from before the click was sent */
};

typedef void page_reply(bool outcome, void *user);

/* Called on the main loop. It calls `done` exactly once, now or later. */
typedef void page_server(struct page_request request, page_reply *done, void *user);

void page_use_server(page_server *runner);

/* From the input thread. The outcome as 1 or 0, -ETIMEDOUT or -ECANCELED. */
int page_ask(struct page_request request);
