#include "guest-agent/input/page.h"

#include <glib.h>

#include "guest-agent/input/input.h"
#include "guest-agent/input/seat.h"

enum {
    PAGE_TIMEOUT_MS = 5000
};

/* Counted, since the input thread may give up before the main loop answers. */
struct errand {
    bool is_wheel, frame;
    int x, y, dx, dy;
    atomic_bool done, handled;
};

static const struct input_browser *_Atomic hooks;

void input_use_browser(const struct input_browser *browser)
{
    hooks = browser;
}

static void on_done(bool handled, void *user)
{
    struct errand *errand = user;

    errand->handled = handled;
    errand->done = true;
    g_atomic_rc_box_release(errand);
    seat_wake();
}

static gboolean start_on_main_loop(void *user)
{
    struct errand *errand = user;

    if (errand->is_wheel)
        hooks->wheel(errand->x, errand->y, errand->dx, errand->dy, on_done, errand);
    else
        hooks->catch_up(errand->frame, on_done, errand);
    return G_SOURCE_REMOVE;
}

static bool is_done(const XEvent *event, void *user)
{
    return ((struct errand *)user)->done;
}

static int run_errand(struct errand *wanted)
{
    if (!hooks)
        return 0;

    struct errand *errand = g_atomic_rc_box_dup(sizeof *wanted, wanted);
    g_idle_add_full(G_PRIORITY_DEFAULT, start_on_main_loop, g_atomic_rc_box_acquire(errand), NULL);

    int r = seat_wait(is_done, errand, PAGE_TIMEOUT_MS);
    if (r == 0)
        r = errand->handled;
    g_atomic_rc_box_release(errand);
    return r;
}

int page_catch_up(bool frame)
{
    int r = run_errand(&(struct errand){ .frame = frame });

    return MIN(r, 0);
}

int page_wheel(int x, int y, int dx, int dy)
{
    return run_errand(&(struct errand){ .is_wheel = true, .x = x, .y = y, .dx = dx, .dy = dy });
}
