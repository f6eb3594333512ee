/* Reading only a part of a large document. The browser's own calls give all of it or one node. */
#pragma once

#include "guest-agent/chromium/read/view.h"
#include "guest-agent/surface/surface.h"

/* From a task: whether the frame's process has so many elements that a part should be read. */
bool excerpt_is_needed(Frame *frame, const struct focus *focus, int64_t deadline);

/* From a task. Gives the part as layout_capture would, with two more members: `tree` has its nodes
 * as Accessibility.getFullAXTree would, and `more` counts the matches that were left out. With
 * `isCut` the document goes on. NULL if the frame does not answer. */
json_t *excerpt_read(Frame *frame, const struct focus *focus, const struct view *view,
                     int64_t deadline);
