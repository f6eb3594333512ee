/* A listener in our world of each tab's top document, which reports when the page has handled a
 * move or a click. That is sooner than a round trip behind them can tell. It misses whatever goes
 * to a frame or to the browser, and all before the world exists, so no wait may rest on it alone.
 */
#pragma once

#include "guest-agent/browser/target.h"

void witness_on_event(Target *target, const char *method, json_t *params);

/* Whether the pointer was last seen at this screen point, so that a click will probably be seen. */
bool witness_has_pointer_at(const Target *page, int x, int y);

/* `since_ms` is on the wall clock, the only one that a page shares with us. */
bool witness_saw_hover(const Target *page, int x, int y, int64_t since_ms);
bool witness_saw_click(const Target *page, int64_t since_ms);
bool witness_saw_own_menu(const Target *page, int64_t since_ms); /* in place of the browser's */
