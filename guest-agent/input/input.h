/* The guest's keyboard, pointer and clipboard. One thread with an X connection of its own does
 * the work, in the order asked, so that the main loop stays free. Call these from the main loop. */
#pragma once

#include <stdbool.h>

#include "common/channel.h"
#include "guest-agent/input/perform.h"

/* Connects to `display`, and from then on serves `human`, `release`, `clipboard_get` and
 * `clipboard_put` on `channel` and sends it the notice `clipboard`. Call it before the first
 * program starts. It sets Xlib's error handler, which is the whole process's, to one that ignores
 * errors: a guest's windows vanish at any time. `caught_up` runs when input_is_behind may have
 * become false. */
int input_start(const char *display, struct channel *channel, void (*caught_up)(void),
                struct failure *failure);

/* Adds to an action's answer just before it is sent. */
typedef void input_ending(json_t *answer, enum haste haste);

/* Performs a normal action (see action.h), which it borrows, and answers `call` with the pointer's
 * {x, y} once the program has taken the events. `wait`, `navigate`, `ask_human` and `ref` are not
 * its part. A cancelled call releases its keys and fails with how much was sent.
 *
 * With `haste`, a click on the browser may be answered sooner, through `ending`. Later input still
 * waits for all its effects, and so must whoever asks the page anything: while input_is_behind. */
void input_act(json_t *action, enum haste haste, input_ending *ending, struct call *call);
bool input_is_behind(void);
