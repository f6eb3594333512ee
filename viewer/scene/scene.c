#include "viewer/scene/scene.h"

#include <string.h>

#include "common/channel.h"
#include "common/fields.h"
#include "common/protocol/feed_protocol.h"
#include "common/protocol/image/frame.h"
#include "common/protocol/image/pointer.h"

enum {
    SYNC_PATIENCE_MS = 500,
    MAX_UNREAD_BYTES = 64 << 10,
};

struct scene {
    struct rect bounds;
    struct scene_events events;
    struct channel *feed;
    GRWLock lock; /* for what follows; only the main thread writes */
    struct image frame;
    struct pointer pointer;
};

/* Freed by the guest's answer, which always comes in the end, if only as a failure. */
struct sync {
    void (*done)(void *user);
    void *user;
    unsigned timer;
};

struct scene *scene_new(int width, int height, struct scene_events events)
{
    struct scene *scene = g_new0(struct scene, 1);

    scene->frame = image_new(width, height);
    scene->bounds = image_bounds(scene->frame);
    scene->events = events;
    g_rw_lock_init(&scene->lock);
    return scene;
}

void scene_free(struct scene *scene)
{
    if (!scene)
        return;
    channel_free(g_steal_pointer(&scene->feed));
    image_clear(&scene->frame);
    g_rw_lock_clear(&scene->lock);
    g_free(scene);
}

struct rect scene_bounds(const struct scene *scene)
{
    return scene->bounds;
}

void scene_paint(struct scene *scene, struct image image, int x, int y)
{
    g_rw_lock_reader_lock(&scene->lock);
    image_copy(image, image_crop(scene->frame, (struct rect){ x, y, image.width, image.height }));
    pointer_paint(&scene->pointer, image, x, y);
    g_rw_lock_reader_unlock(&scene->lock);
}

static void drop_feed(struct scene *scene, struct call *call, const char *fault)
{
    g_autofree char *message = g_strconcat("the guest's screen feed ", fault, NULL);

    call_refuse(call, 400, "bad_feed", "%s", message);
    channel_free(g_steal_pointer(&scene->feed));
    scene->events.broken(message, scene->events.user);
}

static void acknowledge(struct scene *scene, struct call *call)
{
    call_reply(call, MESSAGE(NULL));
    if (scene->feed && channel_backlog(scene->feed) > MAX_UNREAD_BYTES)
        drop_feed(scene, NULL, "does not read its answers");
}

static void on_frame(struct call *call, struct message *request, void *user)
{
    struct scene *scene = user;
    AUTO_CLOSE int fd = message_take_fd(request, 0);
    struct image frame;

    if (get_int(request->body, "version") != FEED_VERSION) {
        drop_feed(scene, call, "is of another version");
        return;
    }
    if (get_int(request->body, "width") != scene->bounds.width ||
        get_int(request->body, "height") != scene->bounds.height ||
        frame_map(fd, scene->bounds.width, scene->bounds.height, &frame) < 0) {
        drop_feed(scene, call, "sent a frame that is not sealed memory of the screen's size");
        return;
    }
    g_rw_lock_writer_lock(&scene->lock);
    image_clear(&scene->frame);
    scene->frame = frame;
    g_rw_lock_writer_unlock(&scene->lock);
    scene->events.changed(&scene->bounds, 1, scene->events.user);
    acknowledge(scene, call);
}

/* Reads an array of exactly `count` whole numbers from 0 to `max`. */
static bool read_numbers(const json_t *array, size_t count, int max, int *numbers)
{
    if (json_array_size(array) != count)
        return false;
    for (size_t i = 0; i < count; i++) {
        const json_t *item = json_array_get(array, i);

        if (!json_is_integer(item) || json_integer_value(item) < 0 ||
            json_integer_value(item) > max)
            return false;
        numbers[i] = (int)json_integer_value(item);
    }
    return true;
}

static bool read_areas(const json_t *array, struct rect bounds, struct rect *areas)
{
    if (!json_is_array(array) || json_array_size(array) > FEED_MAX_AREAS)
        return false;
    for (size_t i = 0; i < json_array_size(array); i++) {
        int n[4];

        if (!read_numbers(json_array_get(array, i), 4, UINT16_MAX, n) ||
            n[0] + n[2] > bounds.width || n[1] + n[3] > bounds.height)
            return false;
        areas[i] = (struct rect){ n[0], n[1], n[2], n[3] };
    }
    return true;
}

static bool take_shape(struct pointer *pointer, const json_t *shape, GBytes *blob)
{
    size_t size = 0;
    const void *pixels = blob ? g_bytes_get_data(blob, &size) : NULL;
    int n[4];

    if (!read_numbers(shape, 4, POINTER_MAX_SIDE, n) || size != sizeof(uint32_t) * n[2] * n[3])
        return false;
    pointer->hot_x = n[0];
    pointer->hot_y = n[1];
    pointer->width = n[2];
    pointer->height = n[3];
    if (size > 0)
        memcpy(pointer->pixels, pixels, size);
    return true;
}

static bool take_pointer(struct scene *scene, const struct message *update)
{
    const json_t *shape = json_object_get(update->body, "shape");
    g_autoptr(GRWLockWriterLocker) locked G_GNUC_UNUSED = g_rw_lock_writer_locker_new(&scene->lock);
    int place[2];

    if (!read_numbers(json_object_get(update->body, "pointer"), 2, UINT16_MAX, place) ||
        (shape && !take_shape(&scene->pointer, shape, update->blob)))
        return false;
    scene->pointer.x = place[0];
    scene->pointer.y = place[1];
    return true;
}

static void on_update(struct call *call, struct message *request, void *user)
{
    struct scene *scene = user;
    const json_t *listed = json_object_get(request->body, "areas");
    struct rect areas[FEED_MAX_AREAS + 2], before = pointer_area(&scene->pointer);
    size_t count = json_array_size(listed);

    if (!read_areas(listed, scene->bounds, areas) || !take_pointer(scene, request)) {
        drop_feed(scene, call, "sent an update that does not fit the screen");
        return;
    }

    struct rect after = pointer_area(&scene->pointer);
    if (request->blob || !rect_equal(before, after)) {
        areas[count++] = before;
        areas[count++] = after;
    }
    scene->events.changed(areas, count, scene->events.user);
    acknowledge(scene, call);
}

static void on_feed_closed(void *user)
{
    struct scene *scene = user;

    channel_free(g_steal_pointer(&scene->feed));
}

void scene_follow(struct scene *scene, int fd)
{
    static const struct channel_op ops[] = {
        { "frame", on_frame },
        { "update", on_update },
        { NULL },
    };

    channel_free(g_steal_pointer(&scene->feed));
    scene->feed = channel_new(fd, on_feed_closed, scene);
    channel_serve(scene->feed, ops, scene);
}

static gboolean on_sync_late(void *user)
{
    struct sync *sync = user;

    sync->timer = 0;
    sync->done(sync->user);
    return G_SOURCE_REMOVE;
}

static void on_synced(struct message *reply, const struct failure *failure, void *user)
{
    g_autofree struct sync *sync = user;

    if (sync->timer) {
        g_source_remove(sync->timer);
        sync->done(sync->user);
    }
}

void scene_sync(struct scene *scene, void (*done)(void *user), void *user)
{
    if (!scene->feed || channel_backlog(scene->feed) > 0) {
        done(user);
        return;
    }

    struct sync *sync = g_new(struct sync, 1);
    *sync = (struct sync){ done, user, g_timeout_add(SYNC_PATIENCE_MS, on_sync_late, sync) };
    channel_call(scene->feed, "sync", MESSAGE(NULL), on_synced, sync);
}
