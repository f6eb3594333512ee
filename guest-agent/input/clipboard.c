#include "guest-agent/input/clipboard.h"

#include <X11/Xatom.h>
#include <X11/extensions/Xfixes.h>
#include <glib.h>

#include "common/clock.h"
#include "guest-agent/input/seat.h"
#include "guest-agent/input/selection.h"

enum {
    TRANSFER_TIMEOUT_MS = 5000
};

static Atom clipboard;
static int owner_event = -1;
static void (*changed)(void);

static void on_event(const XEvent *event)
{
    if (event->type == owner_event &&
        ((const XFixesSelectionNotifyEvent *)event)->owner != seat.window)
        changed();
}

void clipboard_start(void (*on_change)(void))
{
    int first_event, first_error;

    clipboard = seat_atom("CLIPBOARD");
    selection_start();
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
    selection_offer(clipboard, selection_forms_of(text));
}

void clipboard_clear(void)
{
    const Atom selections[] = { clipboard, XA_PRIMARY, XA_SECONDARY };

    for (size_t i = 0; i < G_N_ELEMENTS(selections); i++)
        selection_offer(selections[i], NULL);
    /* xterm keeps what is selected there too, and pastes it when no selection has an owner. */
    for (Atom buffer = XA_CUT_BUFFER0; buffer <= XA_CUT_BUFFER7; buffer++)
        XDeleteProperty(seat.display, DefaultRootWindow(seat.display), buffer);
    XSync(seat.display, False);
}

int clipboard_get(char **text, struct failure *failure)
{
    int64_t deadline_ms = clock_ms() + TRANSFER_TIMEOUT_MS;
    g_autoptr(Form) form = NULL;
    int r = selection_fetch(clipboard, seat_atom("UTF8_STRING"), CLIPBOARD_MAX_BYTES, deadline_ms,
                            &form);
    bool is_latin1 = r == 0 && !form;

    if (is_latin1)
        r = selection_fetch(clipboard, XA_STRING, CLIPBOARD_MAX_BYTES, deadline_ms, &form);
    if (r == -EFBIG)
        return refuse(failure, 413, "too_large",
                      "the clipboard holds more than %d bytes; copy less", CLIPBOARD_MAX_BYTES);
    if (r < 0)
        return refuse(failure, 504, "not_responding",
                      "the program that holds the clipboard did not hand it over; copy again");
    if (!form || form->format != 8)
        *text = g_strdup("");
    else if (is_latin1)
        *text = g_convert(form->bytes->str, -1, "UTF-8", "ISO-8859-1", NULL, NULL, NULL);
    else
        *text = g_utf8_make_valid(form->bytes->str, (gssize)form->bytes->len);
    return 0;
}
