#include "guest-agent/input/page.h"

#include <glib.h>

#include "guest-agent/input/seat.h"

enum {
    PAGE_TIMEOUT_MS = 5000
};

/* Counted, since the input thread may give up before the main loop answers. */
struct trip {
    struct page_request request;
    atomic_bool done, outcome;
};

static page_server *_Atomic run_on_main_loop;

void page_use_server(page_server *runner)
{
    run_on_main_loop = runner;
}

static void on_done(bool outcome, void *user)
{
    struct trip *trip = user;

    trip->outcome = outcome;
    trip->done = true;
    g_atomic_rc_box_release(trip);
    seat_wake();
}

static gboolean start(void *user)
{
    run_on_main_loop(((struct trip *)user)->request, on_done, user);
    return G_SOURCE_REMOVE;
}

static bool is_done(const XEvent *event, void *user)
{
    return ((struct trip *)user)->done;
}

int page_ask(struct page_request request)
{
    if (!run_on_main_loop)
        return 0;

    struct trip *trip = g_atomic_rc_box_new0(struct trip);
    trip->request = request;
    g_idle_add_full(G_PRIORITY_DEFAULT, start, g_atomic_rc_box_acquire(trip), NULL);

    int r = seat_wait(is_done, trip, PAGE_TIMEOUT_MS);
    if (r == 0)
        r = trip->outcome;
    g_atomic_rc_box_release(trip);
    return r;
}
