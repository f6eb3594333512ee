#include "guest-agent/input/clipboard.h"

#include <X11/Xatom.h>
#include <X11/extensions/Xfixes.h>
#include <glib.h>
#include <string.h>

#include "common/clock.h"
#include "guest-agent/input/seat.h"

enum {
    TRANSFER_TIMEOUT_MS = 5000
};

/* One read of another program's selection. */
struct transfer {
    Window window;
    GString *bytes;
    int64_t deadline_ms;
    bool is_refused;
};

static Atom clipboard, targets, utf8_string, plain_text, incremental;
static int owner_event = -1;
static void (*changed)(void);
static char *offered;

static bool write_target(Window window, Atom property, Atom target)
{
    Atom known[] = { targets, utf8_string, plain_text, XA_STRING };
    g_autofree char *latin1 = NULL;
    const char *text = offered;

    if (target == targets) {
        XChangeProperty(seat.display, window, property, XA_ATOM, 32, PropModeReplace,
                        (unsigned char *)known, G_N_ELEMENTS(known));
        return true;
    }
    if (target == XA_STRING)
        text = latin1 = g_convert(offered, -1, "ISO-8859-1", "UTF-8", NULL, NULL, NULL);
    else if (target != utf8_string && target != plain_text)
        return false;
    if (text)
        XChangeProperty(seat.display, window, property, target, 8, PropModeReplace,
                        (const unsigned char *)text, (int)strlen(text));
    return text;
}

static void answer_request(const XSelectionRequestEvent *request)
{
    Atom property = request->property != None ? request->property : request->target;
    bool written = offered && write_target(request->requestor, property, request->target);
    XEvent answer = { .xselection = { .type = SelectionNotify,
                                      .requestor = request->requestor,
                                      .selection = clipboard,
                                      .target = request->target,
                                      .property = written ? property : None,
                                      .time = request->time } };

    XSendEvent(seat.display, request->requestor, False, NoEventMask, &answer);
}

static void on_event(const XEvent *event)
{
    if (event->type == SelectionRequest && event->xselectionrequest.selection == clipboard)
        answer_request(&event->xselectionrequest);
    else if (event->type == owner_event &&
             ((const XFixesSelectionNotifyEvent *)event)->owner != seat.window)
        changed();
}

void clipboard_start(void (*on_change)(void))
{
    int first_event, first_error;

    clipboard = seat_atom("CLIPBOARD");
    targets = seat_atom("TARGETS");
    utf8_string = seat_atom("UTF8_STRING");
    plain_text = seat_atom("text/plain;charset=utf-8");
    incremental = seat_atom("INCR");
    changed = on_change;
    if (XFixesQueryExtension(seat.display, &first_event, &first_error)) {
        owner_event = first_event + XFixesSelectionNotify;
        XFixesSelectSelectionInput(seat.display, seat.window, clipboard,
                                   XFixesSetSelectionOwnerNotifyMask);
    }
    seat_listen(on_event);
}

void clipboard_put(const char *text)
{
    g_free(offered);
    offered = g_strdup(text);
    XSetSelectionOwner(seat.display, clipboard, seat.window, CurrentTime);
}

void clipboard_clear(void)
{
    const Atom selections[] = { clipboard, XA_PRIMARY, XA_SECONDARY };

    g_clear_pointer(&offered, g_free);
    for (size_t i = 0; i < G_N_ELEMENTS(selections); i++)
        XSetSelectionOwner(seat.display, selections[i], None, CurrentTime);
    /* xterm keeps what is selected there too, and pastes it when no selection has an owner. */
    for (Atom buffer = XA_CUT_BUFFER0; buffer <= XA_CUT_BUFFER7; buffer++)
        XDeleteProperty(seat.display, DefaultRootWindow(seat.display), buffer);
    XSync(seat.display, False);
}

static bool is_converted(const XEvent *event, void *user)
{
    struct transfer *transfer = user;

    if (!event || event->type != SelectionNotify || event->xselection.requestor != transfer->window)
        return false;
    transfer->is_refused = event->xselection.property == None;
    return true;
}

static bool is_next_piece(const XEvent *event, void *user)
{
    return event && event->type == PropertyNotify && event->xproperty.state == PropertyNewValue &&
           event->xproperty.window == ((struct transfer *)user)->window;
}

static int await(struct transfer *transfer, seat_condition *condition)
{
    return seat_wait(condition, transfer, (int)MAX(transfer->deadline_ms - clock_ms(), 0));
}

/* Takes what the owner wrote, which asks it for more. Gives the bytes taken, or -EFBIG. */
static int take_piece(struct transfer *transfer, Atom *type)
{
    unsigned long count = 0, left = 0;
    unsigned char *data = NULL;
    int format = 0;

    if (XGetWindowProperty(seat.display, transfer->window, clipboard, 0, CLIPBOARD_MAX_BYTES / 4,
                           True, AnyPropertyType, type, &format, &count, &left, &data) != Success)
        return 0;
    if (format != 8)
        count = 0;
    g_string_append_len(transfer->bytes, (char *)data, (gssize)count);
    XFree(data);
    return left > 0 || transfer->bytes->len > CLIPBOARD_MAX_BYTES ? -EFBIG : (int)count;
}

static int convert(struct transfer *transfer, Atom target)
{
    Atom type = None;

    XConvertSelection(seat.display, clipboard, target, clipboard, transfer->window, CurrentTime);

    int r = await(transfer, is_converted);
    if (r < 0 || transfer->is_refused)
        return r;
    r = take_piece(transfer, &type);
    if (type != incremental)
        return MIN(r, 0);
    do {
        r = await(transfer, is_next_piece);
        if (r == 0)
            r = take_piece(transfer, &type);
    } while (r > 0);
    return r;
}

int clipboard_get(char **text, struct failure *failure)
{
    g_autoptr(GString) bytes = g_string_new(NULL);
    /* A window of its own, so that nothing of a read that was given up gets into this one. */
    struct transfer transfer = { seat_scratch_window(), bytes, clock_ms() + TRANSFER_TIMEOUT_MS };
    int r = convert(&transfer, utf8_string);
    bool is_latin1 = r == 0 && transfer.is_refused;

    if (is_latin1)
        r = convert(&transfer, XA_STRING);
    XDestroyWindow(seat.display, transfer.window);
    if (r == -EFBIG)
        return refuse(failure, 413, "too_large",
                      "the clipboard holds more than %d bytes; copy less", CLIPBOARD_MAX_BYTES);
    if (r < 0)
        return refuse(failure, 504, "not_responding",
                      "the program that holds the clipboard did not hand it over; copy again");
    *text = is_latin1 ? g_convert(bytes->str, -1, "UTF-8", "ISO-8859-1", NULL, NULL, NULL)
                      : g_utf8_make_valid(bytes->str, (gssize)bytes->len);
    return 0;
}
