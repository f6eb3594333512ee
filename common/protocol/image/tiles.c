#include "common/protocol/image/tiles.h"

#include <string.h>

#define COLOUR 0xffffffU

struct tiles *tiles_new(int width, int height)
{
    int columns = (width + TILE_SIDE - 1) / TILE_SIDE;
    int count = columns * ((height + TILE_SIDE - 1) / TILE_SIDE);
    struct tiles *tiles = g_malloc0(sizeof(*tiles) + count * sizeof(struct rect));

    tiles->screen = (struct rect){ 0, 0, width, height };
    tiles->columns = columns;
    tiles->count = count;
    return tiles;
}

void tiles_reset(struct tiles *tiles)
{
    if (!rect_is_empty(tiles->extent))
        memset(tiles->boxes, 0, tiles->count * sizeof(struct rect));
    tiles->extent = (struct rect){ 0 };
}

/* The columns and rows of some squares. The ends are one past the last. */
struct span {
    int column, row, end_column, end_row;
};

static struct span squares_under(const struct tiles *tiles, struct rect area)
{
    struct rect seen = rect_intersect(area, tiles->screen);

    return (struct span){ seen.x / TILE_SIDE, seen.y / TILE_SIDE,
                          (seen.x + seen.width + TILE_SIDE - 1) / TILE_SIDE,
                          (seen.y + seen.height + TILE_SIDE - 1) / TILE_SIDE };
}

static struct rect square_at(int column, int row)
{
    return (struct rect){ column * TILE_SIDE, row * TILE_SIDE, TILE_SIDE, TILE_SIDE };
}

/* `box` lies in one square, or is empty. */
static void add_box(struct tiles *tiles, struct rect box)
{
    struct rect *held = &tiles->boxes[box.y / TILE_SIDE * tiles->columns + box.x / TILE_SIDE];

    *held = rect_union(*held, box);
    tiles->extent = rect_union(tiles->extent, box);
}

void tiles_add(struct tiles *tiles, const struct rect *areas, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct rect seen = rect_intersect(areas[i], tiles->screen);
        struct span span = squares_under(tiles, seen);

        for (int row = span.row; row < span.end_row; row++)
            for (int column = span.column; column < span.end_column; column++)
                add_box(tiles, rect_intersect(seen, square_at(column, row)));
    }
}

/* Sets bit y of `marks[x]` where the two differ. They are no higher than a square. */
VECTORIZED static void mark_differences(uint32_t *restrict marks, struct image one,
                                        struct image other)
{
    memset(marks, 0, one.width * sizeof(*marks));
    for (int y = 0; y < one.height; y++) {
        const uint32_t *a = image_row(one, y), *b = image_row(other, y);

        for (int x = 0; x < one.width; x++)
            marks[x] |= (a[x] ^ b[x]) & COLOUR ? 1U << y : 0;
    }
}

/* The box round the marks of `area`, one for each of its columns. */
static struct rect marked_box(const uint32_t *marks, struct rect area)
{
    uint32_t rows = 0, columns = 0;

    for (int x = 0; x < area.width; x++) {
        rows |= marks[x];
        columns |= (uint32_t)(marks[x] != 0) << x;
    }
    if (!rows)
        return (struct rect){ 0 };

    int left = __builtin_ctz(columns), top = __builtin_ctz(rows);
    return (struct rect){ area.x + left, area.y + top, (int)g_bit_storage(columns) - left,
                          (int)g_bit_storage(rows) - top };
}

void tiles_add_differences(struct tiles *tiles, struct image one, struct image other,
                           struct rect area)
{
    struct rect seen = rect_intersect(area, tiles->screen);
    struct span span = squares_under(tiles, seen);
    g_autofree uint32_t *marks = g_new(uint32_t, seen.width);

    for (int row = span.row; row < span.end_row; row++) {
        struct rect strip =
            rect_intersect(seen, (struct rect){ seen.x, row * TILE_SIDE, seen.width, TILE_SIDE });

        mark_differences(marks, image_crop(one, strip), image_crop(other, strip));
        for (int column = span.column; column < span.end_column; column++) {
            struct rect part = rect_intersect(strip, square_at(column, row));

            add_box(tiles, marked_box(marks + (part.x - strip.x), part));
        }
    }
}

bool tiles_next_run(const struct tiles *tiles, int *index, struct rect *run)
{
    int i = *index;

    while (i < tiles->count && rect_is_empty(tiles->boxes[i]))
        i++;
    if (i == tiles->count)
        return false;

    struct rect squares = square_at(i % tiles->columns, i / tiles->columns);
    for (i++; i % tiles->columns != 0 && !rect_is_empty(tiles->boxes[i]); i++)
        squares.width += TILE_SIDE;
    *run = rect_intersect(squares, tiles->screen);
    *index = i;
    return true;
}

void tiles_copy(const struct tiles *tiles, struct image to, struct image from)
{
    struct rect run;

    for (int i = 0; tiles_next_run(tiles, &i, &run);)
        image_copy(image_crop(to, run), image_crop(from, run));
}

/* Takes the box at `first`, and all that a chain of short gaps joins to it. */
static struct rect take_group(struct tiles *tiles, int first, struct rect *queue)
{
    struct rect group = { 0 };
    int queued = 0;

    queue[queued++] = tiles->boxes[first];
    tiles->boxes[first] = (struct rect){ 0 };
    while (queued > 0) {
        struct rect box = queue[--queued], reach = rect_grow(box, TILE_SIDE);
        struct span span = squares_under(tiles, reach);

        group = rect_union(group, box);
        for (int row = span.row; row < span.end_row; row++) {
            for (int column = span.column; column < span.end_column; column++) {
                struct rect *near = &tiles->boxes[row * tiles->columns + column];

                if (!rect_is_empty(*near) && !rect_is_empty(rect_intersect(*near, reach))) {
                    queue[queued++] = *near;
                    *near = (struct rect){ 0 };
                }
            }
        }
    }
    return group;
}

GArray *tiles_take_groups(struct tiles *tiles)
{
    GArray *groups = g_array_new(FALSE, FALSE, sizeof(struct rect));

    if (rect_is_empty(tiles->extent))
        return groups;

    g_autofree struct rect *queue = g_new(struct rect, tiles->count);
    for (int i = 0; i < tiles->count; i++) {
        if (!rect_is_empty(tiles->boxes[i])) {
            struct rect group = take_group(tiles, i, queue);
            g_array_append_val(groups, group);
        }
    }
    tiles->extent = (struct rect){ 0 };
    return groups;
}
