/* A listener in our world of each tab's top document, which reports the moves and clicks that reach
 * the page. A round trip behind a click could overtake it. The listener misses whatever goes to a
 * frame or to the browser, and all before the world exists, so no wait may rest on it alone. */
#pragma once

#include "guest-agent/chromium/cdp/target.h"

void witness_on_event(Target *target, const char *method, json_t *params);

/* Whether the pointer was last seen at this screen point, so that a click will probably be seen. */
bool witness_has_pointer_at(const Target *page, int x, int y);

/* `since_ms` is on the wall clock, the only one that a page shares with us. */

/* Whether the page has begun to handle a button's release, which a command would then follow. */
bool witness_saw_click(const Target *page, int64_t since_ms);

/* From a task: whether it has kept the browser's context menu from opening. */
bool witness_saw_own_menu(Target *page, int64_t since_ms, int64_t deadline);
