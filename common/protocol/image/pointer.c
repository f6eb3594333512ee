#include "common/protocol/image/pointer.h"

struct rect pointer_area(const struct pointer *pointer)
{
    return (struct rect){ pointer->x - pointer->hot_x, pointer->y - pointer->hot_y, pointer->width,
                          pointer->height };
}

static uint32_t over(uint32_t top, uint32_t bottom)
{
    uint32_t clear = UINT8_MAX - (top >> 24), result = 0;

    for (int shift = 0; shift < 24; shift += 8) {
        uint32_t value = (top >> shift & UINT8_MAX) +
                         ((bottom >> shift & UINT8_MAX) * clear + UINT8_MAX / 2) / UINT8_MAX;
        result |= MIN(value, UINT8_MAX) << shift;
    }
    return result;
}

void pointer_paint(const struct pointer *pointer, struct image image, int x, int y)
{
    struct rect shape = pointer_area(pointer);

    shape.x -= x;
    shape.y -= y;

    struct rect seen = rect_intersect(shape, image_bounds(image));
    for (int row = seen.y; row < seen.y + seen.height; row++) {
        const uint32_t *top = pointer->pixels + (ptrdiff_t)(row - shape.y) * shape.width;
        uint32_t *pixels = image_row(image, row);

        for (int column = seen.x; column < seen.x + seen.width; column++)
            pixels[column] = over(top[column - shape.x], pixels[column]);
    }
}
