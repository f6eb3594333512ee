/* A screenshot's options. Free of X, so that the keeper can refuse a batch before it runs. */
#pragma once

#include "common/failure.h"
#include "common/protocol/rect.h"

enum {
    SHOT_MAX_SIDE = 4096,
    SHOT_MAX_PAGE_SIDE = 16384,
};

enum shot_format {
    SHOT_PNG,
    SHOT_JPEG,
};

struct shot_options {
    enum shot_format format;
    struct rect region; /* inside the screen */
    int width, height;  /* of the picture */
    int quality;        /* 0 for PNG */
    bool cursor;

    /* With `ref` or `full_page`, `width` and `height` are only upper bounds. */
    const char *ref; /* lent, or NULL */
    bool full_page, marks;
};

/* Reads {format, width, height, region, cursor, quality, ref, full_page, marks}, or NULL for the
 * defaults. `region` is [x, y, w, h] or "x,y,w,h". One of `width` and `height` alone keeps the
 * region's proportions. `place` names the object in messages, as in fields_open. */
int shot_options_read(json_t *json, const char *place, int screen_width, int screen_height,
                      struct shot_options *options, struct failure *failure);

/* "png" or "jpeg". */
const char *shot_format_name(enum shot_format format);
