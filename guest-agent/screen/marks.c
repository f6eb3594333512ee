#include "guest-agent/screen/marks.h"

#include <string.h>

enum {
    COLUMNS = 5,
    ROWS = 7,
    DOT = 2, /* pixels */
    ADVANCE = (COLUMNS + 1) * DOT,
    LABEL_HEIGHT = (ROWS + 2) * DOT,
    LINE = 2,
    INK = 0xffffff,
    PAPER = 0xc4007a,
};

/* The digits and then "e", with a byte for each row. */
static const uint8_t glyphs[][ROWS] = {
    { 14, 17, 17, 17, 17, 17, 14 }, { 4, 12, 4, 4, 4, 4, 14 },    { 14, 17, 1, 2, 4, 8, 31 },
    { 30, 1, 1, 14, 1, 1, 30 },     { 2, 6, 10, 18, 31, 2, 2 },   { 31, 16, 30, 1, 1, 17, 14 },
    { 6, 8, 16, 30, 17, 17, 14 },   { 31, 1, 2, 4, 8, 8, 8 },     { 14, 17, 17, 14, 17, 17, 14 },
    { 14, 17, 17, 15, 1, 2, 12 },   { 0, 0, 14, 17, 31, 16, 14 },
};

static void fill(struct image image, struct rect area, uint32_t colour)
{
    area = rect_intersect(area, image_bounds(image));
    for (int y = area.y; y < area.y + area.height; y++)
        for (int x = area.x; x < area.x + area.width; x++)
            image_row(image, y)[x] = colour;
}

static void paint_frame(struct image image, struct rect box)
{
    fill(image, (struct rect){ box.x, box.y, box.width, LINE }, PAPER);
    fill(image, (struct rect){ box.x, box.y + box.height - LINE, box.width, LINE }, PAPER);
    fill(image, (struct rect){ box.x, box.y, LINE, box.height }, PAPER);
    fill(image, (struct rect){ box.x + box.width - LINE, box.y, LINE, box.height }, PAPER);
}

static bool is_free(const GArray *taken, struct rect label)
{
    for (guint i = 0; i < taken->len; i++)
        if (!rect_is_empty(rect_intersect(g_array_index(taken, struct rect, i), label)))
            return false;
    return true;
}

/* The first place that covers nothing in `taken`: above, right, left or below. Else its corner. */
static struct rect place_label(struct image image, const GArray *taken, struct rect box, int width)
{
    const struct rect places[] = {
        { box.x, box.y - LABEL_HEIGHT, width, LABEL_HEIGHT },
        { box.x + box.width, box.y, width, LABEL_HEIGHT },
        { box.x - width, box.y, width, LABEL_HEIGHT },
        { box.x, box.y + box.height, width, LABEL_HEIGHT },
    };

    for (size_t i = 0; i < G_N_ELEMENTS(places); i++)
        if (rect_equal(places[i], rect_intersect(places[i], image_bounds(image))) &&
            is_free(taken, places[i]))
            return places[i];
    return (struct rect){ MIN(box.x, image.width - width), MIN(box.y, image.height - LABEL_HEIGHT),
                          width, LABEL_HEIGHT };
}

static void paint_label(struct image image, struct rect label, const char *ref)
{
    fill(image, label, PAPER);
    for (int i = 0; ref[i]; i++) {
        const uint8_t *glyph = glyphs[g_ascii_isdigit(ref[i]) ? ref[i] - '0' : 10];

        for (int y = 0; y < ROWS; y++)
            for (int x = 0; x < COLUMNS; x++)
                if (glyph[y] >> (COLUMNS - 1 - x) & 1)
                    fill(image,
                         (struct rect){ label.x + i * ADVANCE + (x + 1) * DOT,
                                        label.y + (y + 1) * DOT, DOT, DOT },
                         INK);
    }
}

void marks_paint(const GArray *marks, struct image image, int left, int top)
{
    g_autoptr(GArray) taken = g_array_new(FALSE, FALSE, sizeof(struct rect));

    for (guint i = 0; i < marks->len; i++) {
        struct rect box = g_array_index(marks, struct mark_box, i).box;

        box = rect_intersect((struct rect){ box.x - left, box.y - top, box.width, box.height },
                             image_bounds(image));
        g_array_append_val(taken, box);
        if (!rect_is_empty(box))
            paint_frame(image, box);
    }
    for (guint i = 0; i < marks->len; i++) {
        const char *ref = g_array_index(marks, struct mark_box, i).ref;
        struct rect box = g_array_index(taken, struct rect, i);

        if (rect_is_empty(box))
            continue;

        struct rect label = place_label(image, taken, box, (int)strlen(ref) * ADVANCE + DOT);
        g_array_append_val(taken, label);
        paint_label(image, label, ref);
    }
}
