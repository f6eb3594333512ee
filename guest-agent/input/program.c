#include "guest-agent/input/program.h"

#include <X11/Xatom.h>
#include <X11/Xutil.h>
#include <glib.h>
#include <string.h>

#include "common/clock.h"
#include "common/protocol/layout.h"
#include "guest-agent/input/seat.h"

enum {
    ASK_AGAIN_MS = 200,
    EDITRES_VERSION = 5,
    GRACE_MS = 100,
    MAX_WINDOW_DEPTH = 32,
    MAX_WINDOWS = 256
};

struct question {
    Window window;
    long serial;
    int64_t asked_ms;
};

static struct question oldest_open;
static struct program known; /* the last one described: each question is a round trip */
static Atom wm_protocols, wm_state, wm_ping, editres, mailbox;

/* Told that a command waits in a selection, Xt asks for it. The asking is all that we need. */
static void refuse_editres_request(const XEvent *event)
{
    const XSelectionRequestEvent *request = &event->xselectionrequest;

    if (event->type != SelectionRequest || request->selection != mailbox)
        return;

    XEvent refusal = { .xselection = { .type = SelectionNotify,
                                       .requestor = request->requestor,
                                       .selection = request->selection,
                                       .target = request->target,
                                       .time = request->time } };
    XSendEvent(seat.display, request->requestor, False, NoEventMask, &refusal);
}

static bool has_property(Window window, Atom property)
{
    unsigned long count, left;
    unsigned char *data = NULL;
    Atom type = None;
    int format;

    if (XGetWindowProperty(seat.display, window, property, 0, 0, False, AnyPropertyType, &type,
                           &format, &count, &left, &data) != Success)
        return false;
    XFree(data);
    return type != None;
}

static bool answers_pings(Window window)
{
    Atom *protocols = NULL;
    bool found = false;
    int count = 0;

    if (!XGetWMProtocols(seat.display, window, &protocols, &count))
        return false;
    for (int i = 0; i < count; i++)
        found |= protocols[i] == wm_ping;
    XFree(protocols);
    return found;
}

static struct program describe(Window window)
{
    struct program program = { window, answers_pings(window) ? PROTOCOL_PING : PROTOCOL_UNKNOWN };
    XClassHint hint = { 0 };

    if (!XGetClassHint(seat.display, window, &hint))
        return program;

    g_autofree char *class = g_ascii_strdown(hint.res_class, -1);
    program.is_browser = g_str_equal(hint.res_class, GUEST_BROWSER_CLASS);
    program.is_terminal = strstr(class, "term") || strstr(class, "rxvt");
    if (program.protocol == PROTOCOL_UNKNOWN && strstr(class, "xterm"))
        program.protocol = PROTOCOL_EDITRES;
    XFree(hint.res_name);
    XFree(hint.res_class);
    return program;
}

/* Whether `window` is a program's own, and not a frame round it or a part of it. */
static bool recognise(Window window, struct program *program)
{
    if (window == known.window) {
        *program = known;
        return true;
    }
    if (!has_property(window, wm_state))
        return false;
    XSelectInput(seat.display, window, StructureNotifyMask);
    *program = describe(window);
    if (program->protocol == PROTOCOL_PING)
        known = *program;
    return true;
}

static bool is_end_of(const XEvent *event, Window window)
{
    return (event->type == DestroyNotify && event->xdestroywindow.window == window) ||
           (event->type == UnmapNotify && event->xunmap.window == window);
}

static void forget_when_gone(const XEvent *event)
{
    if (is_end_of(event, known.window))
        known.window = None;
}

static Window parent_of(Window window)
{
    Window root, parent = None, *children = NULL;
    unsigned count;

    if (XQueryTree(seat.display, window, &root, &parent, &children, &count))
        XFree(children);
    return parent;
}

struct program program_with_focus(void)
{
    struct program program;
    Window window;
    int revert;

    XGetInputFocus(seat.display, &window, &revert);
    if (window == PointerRoot)
        return program_under_pointer();
    for (int depth = 0; depth < MAX_WINDOW_DEPTH && window != None; depth++) {
        if (recognise(window, &program))
            return program;
        window = parent_of(window);
    }
    return (struct program){ None };
}

struct program program_under_pointer(void)
{
    struct program program;
    Window window = seat.root, root;
    unsigned buttons;
    int unused;

    for (int depth = 0; depth < MAX_WINDOW_DEPTH; depth++) {
        if (!XQueryPointer(seat.display, window, &root, &window, &unused, &unused, &unused, &unused,
                           &buttons) ||
            window == None)
            break;
        if (recognise(window, &program))
            return program;
    }
    return (struct program){ None };
}

static void send_message(Window to, Atom type, const long data[static 4])
{
    XEvent event = {
        .xclient = { .type = ClientMessage, .window = to, .message_type = type, .format = 32 }
    };

    memcpy(event.xclient.data.l, data, 4 * sizeof *data);
    XSendEvent(seat.display, to, False, NoEventMask, &event);
}

/* The serial of the question that this event answers, or 0. */
static long answered_serial(const XEvent *event)
{
    if (event->type == ClientMessage && event->xclient.message_type == wm_protocols &&
        event->xclient.data.l[0] == (long)wm_ping)
        return event->xclient.data.l[1];
    if (event->type == SelectionRequest && event->xselectionrequest.selection == mailbox)
        return (long)event->xselectionrequest.time;
    return 0;
}

static bool is_answer(const XEvent *event, void *user)
{
    const struct question *question = user;

    return event &&
           (answered_serial(event) == question->serial || is_end_of(event, question->window));
}

static void notice_late_answer(const XEvent *event)
{
    if (oldest_open.window != None &&
        (is_answer(event, &oldest_open) || answered_serial(event) > oldest_open.serial))
        oldest_open.window = None;
}

int program_ping(const struct program *program, int timeout_ms)
{
    static long serial;
    Window window = program->window;
    struct question question = { window, ++serial, clock_ms() };

    /* Its end is seen either now or as an event. */
    if (window == None || (window != known.window && !has_property(window, wm_state)))
        return 0;

    if (program->protocol == PROTOCOL_PING) {
        send_message(window, wm_protocols, (long[]){ (long)wm_ping, serial, (long)window, 0 });
    } else {
        XSetSelectionOwner(seat.display, mailbox, seat.window, CurrentTime);
        send_message(window, editres, (long[]){ serial, (long)mailbox, 0, EDITRES_VERSION });
    }
    if (program->protocol == PROTOCOL_UNKNOWN)
        return seat_wait(is_answer, &question, GRACE_MS) == -ECANCELED ? -ECANCELED : 0;

    if (oldest_open.window != window)
        oldest_open = question;

    int64_t left = oldest_open.asked_ms + timeout_ms - question.asked_ms;
    return seat_wait(is_answer, &question, (int)MAX(left, GRACE_MS));
}

static bool has_moved_to(const XEvent *event, void *x)
{
    return event && event->type == ConfigureNotify && event->xconfigure.window == seat.window &&
           event->xconfigure.x == *(int *)x;
}

/* The server hands the move of even a hidden window to the manager, if there is one. */
int program_ping_window_manager(int timeout_ms)
{
    static int x;
    int64_t deadline = clock_ms() + timeout_ms;
    int r;

    /* A new place for each question, so that a late answer is not taken for this one's. */
    x = x % INT16_MAX + 1;
    /* A manager that crashes takes the earlier ones with it. */
    do {
        XMoveWindow(seat.display, seat.window, x, 0);
        r = seat_wait(has_moved_to, &x, ASK_AGAIN_MS);
    } while (r == -ETIMEDOUT && clock_ms() < deadline);
    return r;
}

void program_announce_keymap(void)
{
    g_autoptr(GArray) windows =
        seat_read_ids(seat.root, "_NET_CLIENT_LIST", XA_WINDOW, MAX_WINDOWS);
    int first, last;

    XDisplayKeycodes(seat.display, &first, &last);

    XEvent event = { .xmapping = { .type = MappingNotify,
                                   .request = MappingKeyboard,
                                   .first_keycode = first,
                                   .count = last - first + 1 } };
    for (guint i = 0; i < windows->len; i++)
        XSendEvent(seat.display, g_array_index(windows, Window, i), False, NoEventMask, &event);
}

void program_start(void)
{
    wm_protocols = seat_atom("WM_PROTOCOLS");
    wm_state = seat_atom("WM_STATE");
    wm_ping = seat_atom("_NET_WM_PING");
    editres = seat_atom("Editres");
    mailbox = seat_atom("_MAYFLY_EDITRES");
    seat_listen(refuse_editres_request);
    seat_listen(notice_late_answer);
    seat_listen(forget_when_gone);
}
