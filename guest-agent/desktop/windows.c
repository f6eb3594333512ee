#include "guest-agent/desktop/windows.h"

#include <X11/Xatom.h>
#include <X11/Xlib.h>
#include <glib.h>
#include <string.h>

#include "common/clock.h"
#include "guest-agent/desktop/task.h"

enum {
    MAX_ITEMS = 1024,
    ASK_AGAIN_MS = 10,
    BACKGROUND = 0x3b4252,
};

static Display *display;
static void (*changed)(void);

static Atom atom(const char *name)
{
    return XInternAtom(display, name, False);
}

/* A copy of a property's items, which for windows are longs. Empty if it is absent. */
static GArray *read_property(Window window, const char *name, Atom type)
{
    bool text = type == XA_STRING;
    GArray *items = g_array_new(TRUE, TRUE, text ? 1 : sizeof(Window));
    Atom found = None;
    int format = 0;
    unsigned long count = 0;
    unsigned long left = 0;
    unsigned char *data = NULL;

    if (XGetWindowProperty(display, window, atom(name), 0, MAX_ITEMS, False, type, &found, &format,
                           &count, &left, &data) == Success &&
        found == type && format == (text ? 8 : 32))
        g_array_append_vals(items, data, (guint)count);
    if (data)
        XFree(data);
    return items;
}

static GArray *read_windows(const char *name)
{
    return read_property(DefaultRootWindow(display), name, XA_WINDOW);
}

static Window active_window(void)
{
    g_autoptr(GArray) active = read_windows("_NET_ACTIVE_WINDOW");

    return active->len > 0 ? g_array_index(active, Window, 0) : None;
}

/* Xlib also queues events while it waits for a reply, which leaves the socket empty. */
static gboolean has_events(GSource *source, int *timeout)
{
    return XEventsQueued(display, QueuedAlready) > 0;
}

static gboolean on_events(GSource *source, GSourceFunc callback, void *user)
{
    bool matters = false;

    while (XPending(display)) {
        XEvent event;

        XNextEvent(display, &event);
        if (event.type != PropertyNotify)
            continue;

        bool focus = event.xproperty.atom == atom("_NET_ACTIVE_WINDOW");
        Window active = focus ? active_window() : None;

        if (active != None)
            XSelectInput(display, active, PropertyChangeMask);
        matters = matters || focus || event.xproperty.atom == atom("_NET_WM_NAME");
    }
    if (matters)
        changed();
    task_wake();
    return G_SOURCE_CONTINUE;
}

int windows_start(void (*on_change)(void), struct failure *failure)
{
    static GSourceFuncs functions = { .prepare = has_events, .dispatch = on_events };

    display = XOpenDisplay(NULL);
    if (!display)
        return fail_errno(failure, -ECONNREFUSED, "cannot connect to the X server");
    changed = on_change;

    Window root = DefaultRootWindow(display);
    XSetWindowBackground(display, root, BACKGROUND);
    XClearWindow(display, root);
    XSelectInput(display, root, PropertyChangeMask);
    XFlush(display);

    g_autoptr(GSource) source = g_source_new(&functions, sizeof(GSource));
    g_source_add_unix_fd(source, ConnectionNumber(display), G_IO_IN);
    g_source_attach(source, NULL);
    return 0;
}

static unsigned count_top_windows(void)
{
    Window root, parent, *children = NULL;
    unsigned count = 0;

    if (XQueryTree(display, DefaultRootWindow(display), &root, &parent, &children, &count))
        XFree(children);
    return count;
}

void windows_await_newcomer(int64_t deadline)
{
    unsigned before = count_top_windows();

    XSelectInput(display, DefaultRootWindow(display), PropertyChangeMask | SubstructureNotifyMask);
    TASK_UNTIL(count_top_windows() > before, deadline);
    XSelectInput(display, DefaultRootWindow(display), PropertyChangeMask);
}

static bool has_frame_extents(Window window)
{
    g_autoptr(GArray) extents = read_property(window, "_NET_FRAME_EXTENTS", XA_CARDINAL);

    return extents->len > 0;
}

bool windows_await_manager(const pid_t *pid, int64_t deadline)
{
    Window root = DefaultRootWindow(display);
    Window probe = XCreateSimpleWindow(display, root, 0, 0, 1, 1, 0, 0, 0);
    XEvent request = { .xclient = { .type = ClientMessage,
                                    .window = probe,
                                    .message_type = atom("_NET_REQUEST_FRAME_EXTENTS"),
                                    .format = 32 } };
    bool answered = false;

    XSelectInput(display, probe, PropertyChangeMask);
    /* A request that comes too early is lost, or lies unread until the next. */
    while (!answered && *pid && !task_is_over(deadline)) {
        XSendEvent(display, root, False, SubstructureRedirectMask, &request);
        answered = TASK_UNTIL(has_frame_extents(probe), clock_ms() + ASK_AGAIN_MS);
    }
    XDestroyWindow(display, probe);
    XFlush(display);
    return answered;
}

size_t windows_count(void)
{
    g_autoptr(GArray) windows = read_windows("_NET_CLIENT_LIST");

    return windows->len;
}

bool windows_have_focus(void)
{
    return active_window() != None;
}

static size_t place_in(const GArray *windows, Window window)
{
    size_t place = 0;

    while (place < windows->len && g_array_index(windows, Window, place) != window)
        place++;
    return place;
}

static bool has_role(Window window, const char *wanted)
{
    g_autoptr(GArray) role = read_property(window, "WM_WINDOW_ROLE", XA_STRING);

    return role->len > 0 && strcmp(role->data, wanted) == 0;
}

/* Oldest first. */
static GArray *read_browser_windows(void)
{
    GArray *windows = read_windows("_NET_CLIENT_LIST");

    for (guint i = windows->len; i-- > 0;) {
        Window window = g_array_index(windows, Window, i);

        if (!has_role(window, "browser") && !has_role(window, "pop-up"))
            g_array_remove_index(windows, i);
    }
    return windows;
}

size_t windows_top_browser(void)
{
    g_autoptr(GArray) by_age = read_browser_windows();
    g_autoptr(GArray) by_height = read_windows("_NET_CLIENT_LIST_STACKING");
    size_t top = 0;

    for (size_t i = 1; i < by_age->len; i++)
        if (place_in(by_height, g_array_index(by_age, Window, i)) >=
            place_in(by_height, g_array_index(by_age, Window, top)))
            top = i;
    return top;
}

bool windows_is_popup(size_t place)
{
    g_autoptr(GArray) by_age = read_browser_windows();

    return place < by_age->len && has_role(g_array_index(by_age, Window, place), "pop-up");
}
