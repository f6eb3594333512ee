/* Reading the outline of a page and its frames. */
#pragma once

#include "guest-agent/chromium/read/view.h"
#include "guest-agent/surface/surface.h"

/* From a task. NULL if the page does not answer. `view` is the page's. */
Outline *tree_read(Target *page, const struct focus *focus, const struct view *view,
                   int64_t deadline);
