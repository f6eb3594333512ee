/* The input thread's X connection, and its one way to wait. Unless it says otherwise, all in this
 * folder but input.h belongs to that thread. */
#pragma once

#include <X11/Xlib.h>
#include <glib.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <xdo.h>

#include "common/failure.h"

/* Who holds a key or a button: the agent, or a viewer's number. */
enum {
    SENDER_AGENT = 0
};

struct seat {
    Display *display;
    xdo_t *xdo;
    Window root;
    Window window;                /* ours, never mapped: it owns selections and receives answers */
    const atomic_bool *cancelled; /* the running operation's flag, or NULL */
};

extern struct seat seat;

int seat_open(const char *display, struct failure *failure);

/* `listener` sees every event, whichever wait it arrives in. */
typedef void seat_listener(const XEvent *event);
void seat_listen(seat_listener *listener);

/* Asked for each event, and with a NULL event at the start and after each seat_wake. */
typedef bool seat_condition(const XEvent *event, void *user);

/* Serves events until `condition` holds: 0, -ETIMEDOUT or -ECANCELED. -1 waits for ever. */
int seat_wait(seat_condition *condition, void *user, int timeout_ms);

/* Lets the server handle what was sent, then serves events for `ms`: 0 or -ECANCELED. */
int seat_pause(int ms);

/* For any thread. */
void seat_wake(void);

bool seat_is_cancelled(void);
Atom seat_atom(const char *name);

/* A copy of the first windows or atoms in a property. Empty if it is absent. */
GArray *seat_read_ids(Window window, const char *name, Atom type, long most);

/* A new hidden window whose property changes we hear of. The caller destroys it. */
Window seat_scratch_window(void);
