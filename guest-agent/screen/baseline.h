/* A frame as it was at one moment. Only the squares that have changed since are copied. */
#pragma once

#include "common/protocol/image/tiles.h"

struct baseline;

/* `frame` is lent for good. */
struct baseline *baseline_new(struct image frame);

/* Makes the frame as it is now the baseline. Until the first time, nothing differs. */
void baseline_mark(struct baseline *baseline);

/* Must come before these changes are written to the frame. */
void baseline_preserve(struct baseline *baseline, const struct tiles *changes);

/* An array of struct rect: a box for each group of pixels in `area` that differ from the frame. */
GArray *baseline_diff(struct baseline *baseline, struct rect area);
