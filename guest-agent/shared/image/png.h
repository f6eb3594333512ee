/* A PNG encoder that keeps each band of rows compressed, and redoes only those that changed. */
#pragma once

#include "guest-agent/shared/image/image.h"

struct png;

/* For pictures of this height, and all of one width. */
struct png *png_new(int height);
void png_free(struct png *png);

/* Says that these pixels differ from those last encoded. */
void png_invalidate(struct png *png, struct rect area);

/* A whole RGB file. NULL if the compressor fails. */
GBytes *png_encode(struct png *png, struct image image);

/* The same for a picture that is encoded once. */
GBytes *image_png(struct image image);
