/* A set of changed pixels, kept as one tight box for each square of a grid. */
#pragma once

#include "common/protocol/image/image.h"

enum {
    TILE_SIDE = 16 /* a video macroblock */
};

struct tiles {
    struct rect screen;
    int columns, count;
    struct rect extent;  /* round all of the boxes */
    struct rect boxes[]; /* row by row, in screen pixels; empty where nothing changed */
};

/* Empty. Freed with g_free. */
struct tiles *tiles_new(int width, int height);
void tiles_reset(struct tiles *tiles);

/* Adds what lies on the screen of these areas. */
void tiles_add(struct tiles *tiles, const struct rect *areas, size_t count);

/* Adds the pixels of `area` whose colours differ between two pictures of the screen. */
void tiles_add_differences(struct tiles *tiles, struct image one, struct image other,
                           struct rect area);

/* Finds the next row of neighbouring squares with changes, from `*index` (at first 0) on. */
bool tiles_next_run(const struct tiles *tiles, int *index, struct rect *run);

/* Copies the squares with changes, whole, from one picture of the screen to another. */
void tiles_copy(const struct tiles *tiles, struct image to, struct image from);

/* Empties the set into an array of struct rect: one box for each group of nearby changes. */
GArray *tiles_take_groups(struct tiles *tiles);
