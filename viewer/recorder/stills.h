/* Still pictures of the scene, for the timeline, approvals and thumbnails. */
#pragma once

#include "common/channel.h"
#include "viewer/scene/scene.h"

struct stills;

struct stills *stills_new(struct scene *scene);
void stills_changed(struct stills *stills, const struct rect *areas, size_t count);

/* Takes the scene as it is now, and answers `call` with a JPEG once the background has encoded it.
 * That is `width` pixels wide, or at full size if `width` is 0 or too large. */
void stills_take(struct stills *stills, int width, struct call *call);
