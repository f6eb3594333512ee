/* References, such as "e12", to a page's elements. An element keeps its reference for as long as
 * its document lives, and no reference is given out twice. */
#pragma once

#include "guest-agent/browser/view.h"

/* The reference, as a JSON string, of the DOM node `node` in `frame`. */
json_t *refs_name(Target *target, const char *frame, int64_t node);

/* Forgets the elements of documents that are gone. */
void refs_sweep(void);

/* From a task: scrolls the element into view, and finds a screen point at which a click hits it. */
int refs_reach(const char *name, struct point *out, struct failure *failure);
