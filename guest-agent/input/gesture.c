#include "guest-agent/input/gesture.h"

#include <glib.h>
#include <stdlib.h>

#include "guest-agent/input/barrier.h"
#include "guest-agent/input/page.h"
#include "guest-agent/input/program.h"
#include "guest-agent/input/seat.h"

enum {
    PIXELS_PER_NOTCH = 120, /* Chromium's */
    NOTCHES_AHEAD = 16,
    SCROLL_FRAMES = 3,
    FIRST_STEP_PIXELS = 10, /* just past the distance at which programs call it a drag */
    STEP_PIXELS = 40,
    MAX_STEPS = 8,
    /* Sortable lists look for their target on a timer, which nothing outside the page can see. */
    DWELL_MS = 60,
};

static bool has_dragged;

static int step_to(struct point to)
{
    pointer_move(to);
    return barrier_wait(BARRIER_POINTER | BARRIER_FRAME);
}

static struct point along(struct point from, struct point to, int part, int whole)
{
    return (struct point){ from.x + (to.x - from.x) * part / whole,
                           from.y + (to.y - from.y) * part / whole };
}

/* With `ends`, the last pixels are single steps: the first move onto a target only enters it, and
 * the browser learns whether it takes a drop from the moves after that. */
static int glide(struct point to, bool ends)
{
    struct point from = pointer_position();
    int length = MAX(abs(to.x - from.x), abs(to.y - from.y));
    int stride = MAX(STEP_PIXELS, length / MAX_STEPS + 1);
    int approach = ends ? length - 3 : length;
    int r = 0;

    for (int done = 0; r == 0 && done < length;) {
        if (done >= approach)
            done++;
        else
            done = MIN(done + (has_dragged ? stride : FIRST_STEP_PIXELS), approach);
        has_dragged = true;
        r = step_to(along(from, to, done, length));
    }
    return r;
}

int gesture_go(struct point to)
{
    if (pointer_is_dragging())
        return glide(to, true);

    struct point from = pointer_position();
    has_dragged = false;
    return from.x == to.x && from.y == to.y ? 0 : step_to(to);
}

int gesture_drop(enum button button)
{
    int r = 0;

    if (has_dragged && pointer_is_dragging()) {
        r = seat_pause(DWELL_MS);
        if (r == 0)
            r = step_to(pointer_position());
    }
    has_dragged = false;
    pointer_lift(button);
    return r;
}

int gesture_drag(const struct point *path, size_t count, enum button button,
                 struct progress *progress)
{
    *progress = (struct progress){ "points", 0, (long)count };
    pointer_lift(button);

    int r = gesture_go(path[0]);
    if (r == 0)
        r = pointer_press(button, 1);
    if (r == 0)
        r = barrier_wait(BARRIER_POINTER | BARRIER_FRAME);
    while (r == 0 && ++progress->sent < progress->total)
        r = glide(path[progress->sent], progress->sent == progress->total - 1);
    if (r == 0)
        return gesture_drop(button);
    pointer_lift(button);
    return r;
}

static int turn(enum button direction, int notches, struct progress *progress)
{
    int r = 0;

    for (int i = 1; r == 0 && i <= notches; i++) {
        pointer_turn_wheel(direction);
        progress->sent++;
        if (i % NOTCHES_AHEAD == 0)
            r = barrier_wait(BARRIER_POINTER);
    }
    return r;
}

/* The browser's compositor scrolls by itself and tells the page a frame or two later. A click
 * before that would hit what used to be under the pointer. All is sent, so a cancel is no failure.
 */
static int await_scrolling(void)
{
    for (int i = 0; i < SCROLL_FRAMES; i++)
        (void)barrier_wait(BARRIER_POINTER | BARRIER_FRAME);
    return 0;
}

int gesture_scroll_notches(int dx, int dy, struct progress *progress)
{
    *progress = (struct progress){ "notches", 0, abs(dx) + abs(dy) };

    int r = turn(dy < 0 ? WHEEL_UP : WHEEL_DOWN, abs(dy), progress);
    if (r == 0)
        r = turn(dx < 0 ? WHEEL_LEFT : WHEEL_RIGHT, abs(dx), progress);
    return r < 0 ? r : await_scrolling();
}

static int to_notches(int pixels)
{
    int notches = MAX((abs(pixels) + PIXELS_PER_NOTCH / 2) / PIXELS_PER_NOTCH, pixels != 0);

    return pixels < 0 ? -notches : notches;
}

int gesture_scroll_pixels(int dx, int dy, bool on_page, struct progress *progress)
{
    if ((dx || dy) && on_page && program_under_pointer().is_browser) {
        int r = page_ask((struct page_request){ PAGE_WHEEL, pointer_position(), { dx, dy } });

        /* A page that is slow to answer has still been sent the event. */
        if (r != 0)
            return r == -ECANCELED ? r : await_scrolling();
    }
    return gesture_scroll_notches(to_notches(dx), to_notches(dy), progress);
}
