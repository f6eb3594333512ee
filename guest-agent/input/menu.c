#include "guest-agent/input/menu.h"

#include <X11/Xatom.h>

#include "guest-agent/input/barrier.h"
#include "guest-agent/input/page.h"
#include "guest-agent/input/seat.h"

enum {
    MENU_MS = 300
};

static bool is_expected;

/* A tooltip and the bubble that names a link have windows too. */
static bool is_menu(Window window)
{
    unsigned long count = 0, left;
    Atom *kinds = NULL, type;
    int format;

    if (XGetWindowProperty(seat.display, window, seat_atom("_NET_WM_WINDOW_TYPE"), 0, 1, False,
                           XA_ATOM, &type, &format, &count, &left,
                           (unsigned char **)&kinds) != Success)
        return false;

    bool found = count == 1 && format == 32 && kinds[0] == seat_atom("_NET_WM_WINDOW_TYPE_MENU");
    XFree(kinds);
    return found;
}

static void notice_menu(const XEvent *event)
{
    if (is_expected && event->type == MapNotify && is_menu(event->xmap.window))
        is_expected = false;
}

void menu_start(void)
{
    seat_listen(notice_menu);
}

void menu_expect(void)
{
    is_expected = true;
}

static bool has_opened(const XEvent *event, void *user)
{
    return !is_expected;
}

void menu_await(int64_t since_ms)
{
    if (barrier_wait(BARRIER_POINTER) == 0 && is_expected &&
        page_run((struct errand){ ERRAND_OWN_MENU, .since_ms = since_ms }) == 0)
        (void)seat_wait(has_opened, NULL, MENU_MS);
    is_expected = false;
}
