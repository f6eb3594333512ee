/* The guest's keyboard, pointer and clipboard. One thread with an X connection of its own does
 * the work, in the order asked, so that the main loop stays free. Call these from the main loop. */
#pragma once

#include <stdbool.h>

#include "common/channel.h"

/* Connects to `display`, and from then on serves `human`, `release`, `clipboard_get` and
 * `clipboard_put` on `channel` and sends it the notice `clipboard`. Call it before the first
 * program starts. It sets Xlib's error handler, which is the whole process's, to one that ignores
 * errors: a guest's windows vanish at any time. `caught_up` runs when input_is_behind may have
 * become false. */
int input_start(const char *display, struct channel *channel, void (*caught_up)(void),
                struct failure *failure);

/* Adds to an action's answer just before it is sent. */
typedef void input_haste(json_t *answer);

/* Performs a normal action (see action.h), which it borrows, and answers `call` with the pointer's
 * {x, y} once the program has taken the events. `wait`, `navigate`, `ask_human` and `ref` are not
 * its part. A cancelled call releases its keys and fails with how much was sent.
 *
 * With `haste`, a click on the browser is answered once X has it. Later input still waits until the
 * page has taken it, and so must whoever asks the page anything: while input_is_behind. */
void input_act(json_t *action, input_haste *haste, struct call *call);
bool input_is_behind(void);

typedef void input_done(bool handled, void *user);

/* What X cannot do for a page, which runs in another process than the browser's window. Each is
 * called on the main loop and calls `done` exactly once, now or later. */
struct input_browser {
    /* Waits until the active page has handled the input that it was sent and, with `frame`, has
     * begun a frame. Ends at once if the page cannot answer: there is none, it is being replaced,
     * or it shows a dialog. */
    void (*catch_up)(bool frame, input_done *done, void *user);

    /* Turns the wheel by exactly these pixels, if the screen point lies on the active page. */
    void (*wheel)(int x, int y, int dx, int dy, input_done *done, void *user);
};

/* `browser` must outlive the process's input. */
void input_use_browser(const struct input_browser *browser);
