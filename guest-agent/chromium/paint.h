/* Knowing that a page which has just loaded is on the screen. */
#pragma once

#include "guest-agent/chromium/cdp/tabs.h"

/* Call before a blank tab is sent to its page. It lets paint_await end sooner. */
Command *paint_expect(Target *page);

/* From a task: waits, for a few seconds at most, until the screen shows `page` as it was when it
 * had loaded, or the dialog that it has opened. `expectation` is paint_expect's, or NULL. */
void paint_await(Target *page, const Command *expectation);
