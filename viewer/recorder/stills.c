#include "viewer/recorder/stills.h"

#include <libyuv/scale_argb.h>

#include "common/protocol/image/tiles.h"
#include "viewer/recorder/background.h"

enum {
    QUALITY = 80,
    MAX_WAITING = 4, /* each holds its pixels */
};

struct stills {
    struct scene *scene;
    /* A half-size copy is kept and updated, since each step's picture has that size by default. */
    struct image half;
    bool half_is_lent;
    struct tiles *stale;
    int waiting;
};

struct still {
    struct stills *stills;
    struct call *call;
    int width, height;
    struct image taken; /* of that size or the scene's; its own, unless it is `stills->half` */
    GBytes *jpeg;
};

struct stills *stills_new(struct scene *scene)
{
    struct stills *stills = g_new(struct stills, 1);
    struct rect bounds = scene_bounds(scene);

    *stills = (struct stills){ scene, .stale = tiles_new(bounds.width, bounds.height) };
    tiles_add(stills->stale, &bounds, 1);
    return stills;
}

void stills_changed(struct stills *stills, const struct rect *areas, size_t count)
{
    tiles_add(stills->stale, areas, count);
}

static void mend_half(struct stills *stills)
{
    g_autofree uint32_t *strip = g_new(uint32_t, (size_t)stills->stale->screen.width * TILE_SIDE);
    struct image half = stills->half;
    struct rect run;

    for (int i = 0; tiles_next_run(stills->stale, &i, &run);) {
        scene_paint(stills->scene, (struct image){ strip, run.width, run.height, run.width }, run.x,
                    run.y);
        ARGBScale((const uint8_t *)strip, run.width * (int)sizeof(uint32_t), run.width, run.height,
                  (uint8_t *)(image_row(half, run.y / 2) + run.x / 2),
                  half.stride * (int)sizeof(uint32_t), run.width / 2, run.height / 2, kFilterBox);
    }
    tiles_reset(stills->stale);
}

static struct image lend_half(struct stills *stills, int width, int height)
{
    struct image before = stills->half;

    if (!before.pixels || stills->half_is_lent)
        stills->half = image_new_resident(width, height);
    if (stills->half_is_lent) /* the borrower keeps the old one */
        image_copy(stills->half, before);
    mend_half(stills);
    stills->half_is_lent = true;
    return stills->half;
}

static struct image take_pixels(struct stills *stills, int width, int height)
{
    struct rect bounds = scene_bounds(stills->scene);

    if (2 * width == bounds.width && 2 * height == bounds.height)
        return lend_half(stills, width, height);

    struct image whole = image_new_resident(bounds.width, bounds.height);
    scene_paint(stills->scene, whole, 0, 0);
    return whole;
}

static void encode(void *user)
{
    struct still *still = user;
    AUTO_IMAGE struct image scaled = { 0 };

    if (still->width != still->taken.width) {
        scaled = image_new_resident(still->width, still->height);
        image_scale(scaled, still->taken);
    }
    still->jpeg = image_jpeg(scaled.pixels ? scaled : still->taken, QUALITY);
}

static void answer(void *user)
{
    g_autofree struct still *still = user;
    struct stills *stills = still->stills;

    stills->waiting--;
    if (still->taken.pixels == stills->half.pixels)
        stills->half_is_lent = false;
    else
        image_clear(&still->taken);
    if (still->jpeg)
        call_reply(still->call, MESSAGE(NULL, still->jpeg));
    else
        call_refuse(still->call, 500, "internal", "cannot encode the picture");
}

void stills_take(struct stills *stills, int width, struct call *call)
{
    struct rect bounds = scene_bounds(stills->scene);
    struct still *still = g_new(struct still, 1);

    width = width > 0 ? MIN(width, bounds.width) : bounds.width;

    int height = MAX(1, (width * bounds.height + bounds.width / 2) / bounds.width);
    *still = (struct still){ stills, call, width, height, take_pixels(stills, width, height) };
    if (++stills->waiting <= MAX_WAITING) {
        background_run(encode, answer, still);
    } else {
        encode(still);
        answer(still);
    }
}
