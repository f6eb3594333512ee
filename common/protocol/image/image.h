/* Pictures in memory. A pixel is 0xXXRRGGBB, and its top byte means nothing. */
#pragma once

#include <stdint.h>

#include "common/protocol/rect.h"

/* A view: it owns its pixels only if it came from image_new. */
struct image {
    uint32_t *pixels;
    int width, height;
    int stride; /* pixels from one row to the next */
};

/* Compiles a loop for AVX2 as well, and picks at run time. */
#ifdef __x86_64__
#define VECTORIZED __attribute__((target_clones("avx2", "default")))
#else
#define VECTORIZED
#endif

#define AUTO_IMAGE __attribute__((cleanup(image_clear)))

/* Black. Its memory is taken as it is touched, and goes back to the system with image_clear. */
struct image image_new(int width, int height);
/* The same for a picture that will be written whole: its memory is taken at once, which is cheaper.
 */
struct image image_new_resident(int width, int height);
void image_clear(struct image *image);

static inline uint32_t *image_row(struct image image, int y)
{
    return image.pixels + (ptrdiff_t)y * image.stride;
}

static inline struct rect image_bounds(struct image image)
{
    return (struct rect){ 0, 0, image.width, image.height };
}

static inline size_t image_bytes(struct image image)
{
    return (size_t)image.stride * image.height * sizeof(uint32_t);
}

/* `area` must lie inside the image. */
static inline struct image image_crop(struct image image, struct rect area)
{
    return (struct image){ image_row(image, area.y) + area.x, area.width, area.height,
                           image.stride };
}

/* Both have the same size. */
void image_copy(struct image to, struct image from);

/* Resamples all of `from` to the size of `to`, up or down, with a Catmull-Rom filter. */
void image_scale(struct image to, struct image from);

/* NULL if the encoder fails. */
GBytes *image_jpeg(struct image image, int quality);
