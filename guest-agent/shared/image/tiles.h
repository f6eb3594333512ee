/* A set of changed pixels, kept as one tight box for each square of a grid. */
#pragma once

#include "guest-agent/shared/image/image.h"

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

/* The whole square of `boxes[index]`, as far as it is on the screen. */
struct rect tiles_square(const struct tiles *tiles, int index);

/* Adds what lies on the screen of `area`. */
void tiles_add(struct tiles *tiles, struct rect area);

/* Adds the pixels of `area` whose colours differ between two pictures of the screen. */
void tiles_add_differences(struct tiles *tiles, struct image one, struct image other,
                           struct rect area);

/* Finds the next row of neighbouring squares with changes, from `*index` (at first 0) on. */
bool tiles_next_run(const struct tiles *tiles, int *index, struct rect *run);

/* Empties the set into an array of struct rect: one box for each group of nearby changes. */
GArray *tiles_take_groups(struct tiles *tiles);
