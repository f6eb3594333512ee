/* What takes the pointer more than one event. Each gives 0 or a negative errno. */
#pragma once

#include <stddef.h>

#include "guest-agent/input/pointer.h"
#include "guest-agent/input/typing.h"

/* Moves the pointer and waits until the program has seen it there. With a button held, it goes
 * in the steps that make programs start a drag and find its target. */
int gesture_go(struct point to);

/* Lets go of a button that may have dragged something, once the target is ready for the drop. */
int gesture_drop(enum button button);

/* Presses at the first point, visits each of the others, and lets go, also if it fails. */
int gesture_drag(const struct point *path, size_t count, enum button button,
                 struct progress *progress);

int gesture_scroll_notches(int dx, int dy, struct progress *progress);

/* Exact on a page if `on_page` is allowed; elsewhere the nearest notches, and at least one. */
int gesture_scroll_pixels(int dx, int dy, bool on_page, struct progress *progress);
