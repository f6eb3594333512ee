/* References, such as "e12", to a page's elements. An element keeps its reference for as long as
 * its document lives, and no reference is given out twice. */
#pragma once

#include "guest-agent/browser/view.h"

/* The reference, as a JSON string, of the DOM node `node` in `frame`. */
json_t *refs_name(Target *target, const char *frame, int64_t node);

/* Forgets the elements of documents that are gone. */
void refs_sweep(void);

/* From a task: the element's DevTools object id, in a world that the page cannot see, or NULL.
 * Holds `*target` if there is one, which must then be given to refs_release_objects. */
json_t *refs_resolve(const char *name, Target **target, int64_t deadline, struct failure *failure);

/* Takes NULL. */
void refs_release_objects(const Target *target);

/* From a task: scrolls the element into view, and finds a screen point at which a click hits it. */
int refs_reach(const char *name, struct position *out, struct failure *failure);
