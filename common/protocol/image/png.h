/* A PNG encoder that keeps each band of rows compressed, and redoes only those that changed.
 * One thread of a process may use it. */
#pragma once

#include "common/protocol/image/image.h"

struct png;

/* `image` is lent. */
struct png *png_new(struct image image);
void png_free(struct png *png);

/* Says that these pixels differ from those last encoded. */
void png_invalidate(struct png *png, struct rect area);

/* A whole RGB file. NULL if the compressor fails. */
GBytes *png_encode(struct png *png);

/* The same for a picture that is encoded once. */
GBytes *image_png(struct image image);
