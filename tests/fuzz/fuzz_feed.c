/* The screen feed. Whatever it says, the scene can be painted, and a feed that broke is not heard
 * again. */
#include <sys/mman.h>

#include "common/io.h"
#include "common/protocol/image/frame.h"
#include "common/protocol/image/tiles.h"
#include "tests/fuzz/support/frames.h"
#include "viewer/scene/scene.h"

enum {
    WIDTH = 100,
    HEIGHT = 70,
};

struct audience {
    struct scene *scene;
    struct image canvas;
    bool broken;
};

static void on_changed(const struct rect *areas, size_t count, void *user)
{
    struct audience *audience = user;
    g_autofree struct tiles *tiles = tiles_new(WIDTH, HEIGHT);
    struct rect run;

    g_assert(!audience->broken);
    tiles_add(tiles, areas, count);
    for (int i = 0; tiles_next_run(tiles, &i, &run);) {
        g_assert(rect_equal(rect_intersect(run, image_bounds(audience->canvas)), run));
        scene_paint(audience->scene, image_crop(audience->canvas, run), run.x, run.y);
    }
}

static void on_broken(const char *message, void *user)
{
    struct audience *audience = user;

    g_assert(!audience->broken);
    audience->broken = true;
}

static void on_synced(void *count)
{
    ++*(int *)count;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    /* A good frame, one that is too small, and one that is not sealed. */
    static int frames[3];
    static struct image good, small, canvas;
    struct audience audience = { 0 };
    AUTO_CLOSE int guest = -1;
    int ours = -1, syncs = 0;

    if (!canvas.pixels) {
        frames[0] = frame_create(WIDTH, HEIGHT, &good);
        frames[1] = frame_create(WIDTH, 1, &small);
        frames[2] = memfd_create("unsealed", MFD_CLOEXEC);
        canvas = image_new(WIDTH, HEIGHT);
    }
    g_assert(io_socket_pair(&ours, &guest) == 0);
    audience.canvas = canvas;
    audience.scene =
        scene_new(WIDTH, HEIGHT, (struct scene_events){ on_changed, on_broken, &audience });
    scene_follow(audience.scene, ours);
    scene_sync(audience.scene, on_synced, &syncs);
    frames_play(guest, (struct input){ bytes, size }, frames, G_N_ELEMENTS(frames));
    scene_paint(audience.scene, canvas, 0, 0);
    scene_free(audience.scene);
    g_assert(syncs == 1);
    return 0;
}
