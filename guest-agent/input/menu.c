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
    g_autoptr(GArray) kinds = seat_read_ids(window, "_NET_WM_WINDOW_TYPE", XA_ATOM, 1);

    return kinds->len == 1 &&
           g_array_index(kinds, Atom, 0) == seat_atom("_NET_WM_WINDOW_TYPE_MENU");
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
        page_ask((struct page_request){ PAGE_OWN_MENU, .since_ms = since_ms }) == 0)
        (void)seat_wait(has_opened, NULL, MENU_MS);
    is_expected = false;
}
