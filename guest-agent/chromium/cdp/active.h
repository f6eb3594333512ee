/* The active tab: the one in front in the topmost window. */
#pragma once

#include "common/channel.h"
#include "guest-agent/chromium/cdp/tabs.h"

/* Sends a `page` notice whenever a refresh finds another URL or title. */
void active_serve(struct channel *channel, void (*on_refresh)(const Tab *active));

/* From a task: asks the browser, and holds the tab. NULL if none has a page. */
Tab *active_refresh(int64_t deadline);
void active_refresh_soon(void);

/* The same, but asks only if there is more than one tab. */
Tab *active_hold(int64_t deadline);

/* As active_refresh, but waits for a browser that is coming back, and explains a NULL. */
Tab *active_require(struct failure *failure);
