/* Boxes with their refs, drawn on a copy of the screen. */
#pragma once

#include "common/protocol/image/image.h"

struct mark_box {
    struct rect box; /* on the screen */
    char ref[24];
};

/* `image` shows the screen from (`left`, `top`). `marks` holds struct mark_box. */
void marks_paint(const GArray *marks, struct image image, int left, int top);
