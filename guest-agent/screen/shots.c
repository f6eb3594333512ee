#include "guest-agent/screen/shots.h"

#include "common/protocol/image/png.h"
#include "guest-agent/screen/marks.h"

struct shots {
    struct image frame;
    const struct pointer *pointer;
    struct png *png; /* of the whole frame, without the pointer */
    struct shot_options last;
    GBytes *file; /* taken with `last`; NULL once stale */
};

struct shots *shots_new(struct image frame, const struct pointer *pointer)
{
    struct shots *shots = g_new(struct shots, 1);
    struct shot_options whole = { SHOT_PNG, image_bounds(frame), frame.width, frame.height };

    *shots = (struct shots){ frame, pointer, png_new(frame), whole };
    return shots;
}

void shots_frame_changed(struct shots *shots, struct rect area)
{
    png_invalidate(shots->png, area);
    if (!rect_is_empty(rect_intersect(area, shots->last.region)))
        g_clear_pointer(&shots->file, g_bytes_unref);
}

void shots_pointer_changed(struct shots *shots)
{
    if (shots->last.cursor)
        g_clear_pointer(&shots->file, g_bytes_unref);
}

GBytes *shots_render(struct shots *shots, const struct shot_options *options, const GArray *marks)
{
    AUTO_IMAGE struct image painted = { 0 }, scaled = { 0 };
    struct image image = image_crop(shots->frame, options->region);

    if (options->cursor || marks) {
        painted = image_new_resident(image.width, image.height);
        image_copy(painted, image);
        if (marks)
            marks_paint(marks, painted, options->region.x, options->region.y);
        if (options->cursor)
            pointer_paint(shots->pointer, painted, options->region.x, options->region.y);
        image = painted;
    }
    if (options->width != image.width || options->height != image.height) {
        scaled = image_new_resident(options->width, options->height);
        image_scale(scaled, image);
        image = scaled;
    }
    if (options->format == SHOT_JPEG)
        return image_jpeg(image, options->quality);
    if (!painted.pixels && !scaled.pixels &&
        rect_equal(options->region, image_bounds(shots->frame)))
        return png_encode(shots->png);
    return image_png(image);
}

static bool same_options(const struct shot_options *a, const struct shot_options *b)
{
    return a->format == b->format && rect_equal(a->region, b->region) && a->width == b->width &&
           a->height == b->height && a->quality == b->quality && a->cursor == b->cursor;
}

void shots_prepare(struct shots *shots)
{
    if (!shots->file)
        shots->file = shots_render(shots, &shots->last, NULL);
}

GBytes *shots_take(struct shots *shots, const struct shot_options *options)
{
    if (!same_options(options, &shots->last))
        g_clear_pointer(&shots->file, g_bytes_unref);
    shots->last = *options;
    shots_prepare(shots);
    return shots->file ? g_bytes_ref(shots->file) : NULL;
}
