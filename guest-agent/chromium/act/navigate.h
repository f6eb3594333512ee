/* Going to a page and finding out how that ended. Call these from a task. */
#pragma once

#include "guest-agent/chromium/cdp/tabs.h"

/* `where` is a URL, "back", "forward" or "reload". Returns once the page has loaded, or has been
 * loading for a few seconds. An error status from the site is a page like any other. */
int navigate_tab(Tab *tab, const char *where, struct failure *failure);
int navigate_active(const char *where, struct failure *failure);

/* Brings the tab to the front, and takes the keyboard from the address bar to its page. */
void navigate_focus(Tab *tab);
