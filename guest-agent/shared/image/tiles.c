#include "guest-agent/shared/image/tiles.h"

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

struct rect tiles_square(const struct tiles *tiles, int index)
{
    struct rect square = { index % tiles->columns * TILE_SIDE, index / tiles->columns * TILE_SIDE,
                           TILE_SIDE, TILE_SIDE };

    return rect_intersect(square, tiles->screen);
}

/* The columns and rows of the squares that `area` touches. */
static struct rect squares_under(const struct tiles *tiles, struct rect area)
{
    struct rect seen = rect_intersect(area, tiles->screen);
    int column = seen.x / TILE_SIDE, row = seen.y / TILE_SIDE;

    return (struct rect){ column, row, (seen.x + seen.width + TILE_SIDE - 1) / TILE_SIDE - column,
                          (seen.y + seen.height + TILE_SIDE - 1) / TILE_SIDE - row };
}

static int nth_square(const struct tiles *tiles, struct rect squares, int n)
{
    return (squares.y + n / squares.width) * tiles->columns + squares.x + n % squares.width;
}

static void add_box(struct tiles *tiles, int index, struct rect box)
{
    tiles->boxes[index] = rect_union(tiles->boxes[index], box);
    tiles->extent = rect_union(tiles->extent, box);
}

void tiles_add(struct tiles *tiles, struct rect area)
{
    struct rect squares = squares_under(tiles, area);

    for (int n = 0; n < squares.width * squares.height; n++) {
        int index = nth_square(tiles, squares, n);
        add_box(tiles, index, rect_intersect(area, tiles_square(tiles, index)));
    }
}

/* Adds a row's differing bits to those of each column. Returns whether it has any. */
static inline bool compare_row(uint32_t *restrict columns, const uint32_t *one,
                               const uint32_t *other, int width)
{
    uint32_t any = 0;

#pragma GCC unroll 1 /* GCC vectorizes the loop, but not its unrolled form */
    for (int x = 0; x < width; x++) {
        columns[x] |= one[x] ^ other[x];
        any |= one[x] ^ other[x];
    }
    return any & COLOUR;
}

/* `area` is no larger than a square. */
VECTORIZED static struct rect find_difference(const struct image *one, const struct image *other,
                                              struct rect area)
{
    uint32_t columns[TILE_SIDE] = { 0 };
    unsigned rows = 0;
    int left = 0, right = area.width;

    for (int y = 0; y < area.height; y++) {
        const uint32_t *a = image_row(*one, area.y + y) + area.x;
        const uint32_t *b = image_row(*other, area.y + y) + area.x;
        bool differs = area.width == TILE_SIDE ? compare_row(columns, a, b, TILE_SIDE)
                                               : compare_row(columns, a, b, area.width);
        rows |= (unsigned)differs << y;
    }
    if (!rows)
        return (struct rect){ 0 };
    while (!(columns[left] & COLOUR))
        left++;
    while (!(columns[right - 1] & COLOUR))
        right--;

    int top = __builtin_ctz(rows);
    return (struct rect){ area.x + left, area.y + top, right - left,
                          (int)g_bit_storage(rows) - top };
}

void tiles_add_differences(struct tiles *tiles, struct image one, struct image other,
                           struct rect area)
{
    struct rect squares = squares_under(tiles, area);

    for (int n = 0; n < squares.width * squares.height; n++) {
        int index = nth_square(tiles, squares, n);
        add_box(tiles, index,
                find_difference(&one, &other, rect_intersect(area, tiles_square(tiles, index))));
    }
}

bool tiles_next_run(const struct tiles *tiles, int *index, struct rect *run)
{
    int i = *index;

    while (i < tiles->count && rect_is_empty(tiles->boxes[i]))
        i++;
    if (i == tiles->count)
        return false;
    *run = tiles_square(tiles, i++);
    while (i % tiles->columns != 0 && !rect_is_empty(tiles->boxes[i]))
        *run = rect_union(*run, tiles_square(tiles, i++));
    *index = i;
    return true;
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
        struct rect squares = squares_under(tiles, reach);

        group = rect_union(group, box);
        for (int n = 0; n < squares.width * squares.height; n++) {
            struct rect *near = &tiles->boxes[nth_square(tiles, squares, n)];

            if (!rect_is_empty(rect_intersect(*near, reach))) {
                queue[queued++] = *near;
                *near = (struct rect){ 0 };
            }
        }
    }
    return group;
}

GArray *tiles_take_groups(struct tiles *tiles)
{
    GArray *groups = g_array_new(FALSE, FALSE, sizeof(struct rect));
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
