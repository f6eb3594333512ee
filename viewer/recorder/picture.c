#include "viewer/recorder/picture.h"

#include <libyuv/scale_argb.h>

enum {
    QUALITY = 80,
    STRIP_ROWS = 16,
};

/* Every step on the default screen takes this path, at a fraction of the general filter's cost. */
static void paint_halved(struct scene *scene, struct image half)
{
    AUTO_IMAGE struct image strip = image_new(2 * half.width, 2 * STRIP_ROWS);

    for (int y = 0; y < half.height; y += STRIP_ROWS) {
        int rows = MIN(STRIP_ROWS, half.height - y);

        scene_paint(scene, image_crop(strip, (struct rect){ 0, 0, strip.width, 2 * rows }), 0,
                    2 * y);
        ARGBScale((const uint8_t *)strip.pixels, strip.stride * (int)sizeof(uint32_t), strip.width,
                  2 * rows, (uint8_t *)image_row(half, y), half.stride * (int)sizeof(uint32_t),
                  half.width, rows, kFilterBox);
    }
}

static void paint_scaled(struct scene *scene, struct image small)
{
    struct rect bounds = scene_bounds(scene);
    AUTO_IMAGE struct image whole = image_new(bounds.width, bounds.height);

    scene_paint(scene, whole, 0, 0);
    image_scale(small, whole);
}

GBytes *picture_take(struct scene *scene, int width)
{
    struct rect bounds = scene_bounds(scene);

    width = width > 0 ? MIN(width, bounds.width) : bounds.width;

    int height = MAX(1, (width * bounds.height + bounds.width / 2) / bounds.width);
    AUTO_IMAGE struct image picture = image_new(width, height);
    if (width == bounds.width)
        scene_paint(scene, picture, 0, 0);
    else if (2 * width == bounds.width && 2 * height == bounds.height)
        paint_halved(scene, picture);
    else
        paint_scaled(scene, picture);
    return image_jpeg(picture, QUALITY);
}
