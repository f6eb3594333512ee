#include "guest-agent/screen/screen.h"

#include "common/protocol/image/frame.h"
#include "common/protocol/image/tiles.h"
#include "common/protocol/pace.h"
#include "guest-agent/screen/baseline.h"
#include "guest-agent/screen/capture.h"
#include "guest-agent/screen/feed.h"
#include "guest-agent/screen/shots.h"

enum {
    UPDATE_GAP_US = 8000
};

struct listener {
    screen_listener *notify;
    void *user;
};

static struct {
    struct capture *capture;
    struct image frame; /* what captures are compared with, and what the viewer maps */
    struct tiles *changes;
    struct baseline *baseline;
    struct shots *shots;
    struct feed *feed;
    GSList *listeners;
    GSource *timer;
    bool dozing;
    int64_t next_update_us; /* of those that nobody asked for */
} screen;

void screen_listen(screen_listener *listener, void *user)
{
    struct listener entry = { listener, user };

    screen.listeners = g_slist_append(screen.listeners, g_memdup2(&entry, sizeof(entry)));
}

/* Brings the frame up to the capture, and returns the boxes round what that changed. */
static GArray *take_changes(const GArray *damaged)
{
    struct image captured = capture_image(screen.capture);
    struct tiles *changes = screen.changes;

    for (unsigned i = 0; i < damaged->len; i++)
        tiles_add_differences(changes, screen.frame, captured,
                              g_array_index(damaged, struct rect, i));
    if (!rect_is_empty(changes->extent)) {
        baseline_preserve(screen.baseline, changes);
        tiles_copy(changes, screen.frame, captured);
    }
    return tiles_take_groups(changes);
}

static int update(void)
{
    struct capture_news news;

    screen.dozing = false;
    g_source_set_ready_time(screen.timer, -1);

    int r = capture_update(screen.capture, &news);
    if (r < 0)
        return r;

    g_autoptr(GArray) groups = take_changes(news.areas);
    const struct rect *changed = (const struct rect *)groups->data;
    bool pointer_changed = news.pointer_moved || news.pointer_reshaped;

    for (unsigned i = 0; i < groups->len; i++)
        shots_frame_changed(screen.shots, changed[i]);
    if (pointer_changed)
        shots_pointer_changed(screen.shots);
    if (screen.feed && (groups->len > 0 || pointer_changed))
        feed_publish(screen.feed, changed, groups->len, news.pointer_reshaped);
    for (GSList *item = screen.listeners; item && groups->len > 0; item = item->next) {
        const struct listener *listener = item->data;
        listener->notify(changed, groups->len, listener->user);
    }
    return 0;
}

void screen_sync(void)
{
    update();
}

void screen_doze(void)
{
    update();
    screen.dozing = true;
}

static void on_news(void)
{
    if (!screen.dozing)
        g_source_set_ready_time(screen.timer, screen.next_update_us);
}

static gboolean on_timer(GSource *source, GSourceFunc callback, void *user)
{
    screen.next_update_us = pace_next(screen.next_update_us, g_get_monotonic_time(), UPDATE_GAP_US);
    update();
    return G_SOURCE_CONTINUE;
}

void screen_mark(void)
{
    update();
    baseline_mark(screen.baseline);
}

GArray *screen_diff(void)
{
    return baseline_diff(screen.baseline, image_bounds(screen.frame));
}

bool screen_differs(struct rect area)
{
    g_autoptr(GArray) boxes = baseline_diff(screen.baseline, area);

    return boxes->len > 0;
}

struct rect screen_bounds(void)
{
    return image_bounds(screen.frame);
}

bool screen_is_plain(struct rect area)
{
    area = rect_intersect(area, screen_bounds());

    uint32_t first = image_row(screen.frame, area.y)[area.x];
    for (int y = area.y; y < area.y + area.height; y++)
        for (int x = area.x; x < area.x + area.width; x++)
            if ((image_row(screen.frame, y)[x] ^ first) & 0xffffff)
                return false;
    return true;
}

void screen_prepare_shot(void)
{
    shots_prepare(screen.shots);
}

GBytes *screen_shoot(const struct shot_options *options, const GArray *marks,
                     struct failure *failure)
{
    if (update() < 0) {
        failure_set(failure, 502, "gone", "the session's X server has ended: reset or close it");
        return NULL;
    }

    GBytes *file =
        marks ? shots_render(screen.shots, options, marks) : shots_take(screen.shots, options);
    if (!file)
        failure_set(failure, 500, "internal", "cannot encode the screenshot");
    return file;
}

int screen_start(const char *display, int feed_fd, struct failure *failure)
{
    static GSourceFuncs timer_functions = { .dispatch = on_timer };
    AUTO_CLOSE int feed = feed_fd;
    int r = capture_open(display, on_news, &screen.capture, failure);

    if (r < 0)
        return r;

    struct image captured = capture_image(screen.capture);
    const struct pointer *pointer = capture_pointer(screen.capture);
    AUTO_CLOSE int frame_fd = frame_create(captured.width, captured.height, &screen.frame);
    if (frame_fd < 0)
        return fail_errno(failure, frame_fd, "cannot make memory for the screen");

    screen.changes = tiles_new(captured.width, captured.height);
    screen.baseline = baseline_new(screen.frame);
    screen.shots = shots_new(screen.frame, pointer);
    if (feed >= 0)
        screen.feed =
            feed_new(take_fd(&feed), take_fd(&frame_fd), screen.frame, pointer, screen_sync);
    screen.timer = g_source_new(&timer_functions, sizeof(GSource));
    g_source_attach(screen.timer, NULL);
    on_news();
    return 0;
}
