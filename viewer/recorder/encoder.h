/* VP8 for screens: a fixed quality at which small text is legible, and no work on what is still.
 * One thread at a time may use an encoder. */
#pragma once

#include "common/protocol/image/tiles.h"
#include "viewer/scene/scene.h"

struct encoder;

/* NULL if memory is short. */
struct encoder *encoder_new(int width, int height);
void encoder_free(struct encoder *encoder);

/* Takes the next frame from the scene: the squares in `changed`, and the first time all. */
void encoder_load(struct encoder *encoder, struct scene *scene, const struct tiles *changed);

/* The loaded frame as an entry of the video stream, or NULL if libvpx fails. */
GBytes *encoder_run(struct encoder *encoder, int64_t t_ms);
