/* The mouse pointer, which X keeps out of the screen's pixels. */
#pragma once

#include "common/protocol/image/image.h"

enum {
    POINTER_MAX_SIDE = 128
};

struct pointer {
    int x, y;         /* of its hot spot, on the screen */
    int hot_x, hot_y; /* of its hot spot, in its shape */
    int width, height;
    uint32_t pixels[POINTER_MAX_SIDE * POINTER_MAX_SIDE]; /* packed rows of premultiplied ARGB */
};

/* What it covers, which may reach past the screen. */
struct rect pointer_area(const struct pointer *pointer);

/* Paints it on `image`, whose top left corner is at `x`, `y` of the screen. */
void pointer_paint(const struct pointer *pointer, struct image image, int x, int y);
