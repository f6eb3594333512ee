/* The accessibility tree of a page and its frames, without what only structures the markup. */
#pragma once

#include "guest-agent/browser/view.h"

/* From a task: the nodes in reading order, each {ref, role, name, depth, box, …}, or NULL if the
 * page does not answer. `view` is the page's. */
json_t *tree_read(Target *page, const struct view *view, int64_t deadline);
