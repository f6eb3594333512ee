/* Knowing that a page which has just loaded is on the screen. */
#pragma once

#include "guest-agent/browser/tabs.h"

/* From a task: waits, for a few seconds at most, until the screen shows `page` as it was when it
 * had loaded, or the dialog that it has opened. */
void paint_await(Target *page);
