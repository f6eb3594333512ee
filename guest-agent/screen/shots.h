/* Screenshots of a frame, made with as little work as its changes allow. */
#pragma once

#include "common/protocol/image/pointer.h"
#include "common/protocol/shot_options.h"

struct shots;

/* Both are lent for good, and their changes must be reported below. */
struct shots *shots_new(struct image frame, const struct pointer *pointer);
void shots_frame_changed(struct shots *shots, struct rect area);
void shots_pointer_changed(struct shots *shots);

/* The file, or NULL if an encoder fails. */
GBytes *shots_take(struct shots *shots, const struct shot_options *options);

/* The same, made afresh, with `marks` (see marks.h) unless that is NULL. */
GBytes *shots_render(struct shots *shots, const struct shot_options *options, const GArray *marks);

/* Makes the next screenshot now, on the guess that it is asked for like the last. */
void shots_prepare(struct shots *shots);
