/* Still pictures of the scene, for the timeline, approvals and thumbnails. */
#pragma once

#include "viewer/scene/scene.h"

/* A JPEG `width` pixels wide, or at full size if `width` is 0 or too large. NULL on failure. */
GBytes *picture_take(struct scene *scene, int width);
