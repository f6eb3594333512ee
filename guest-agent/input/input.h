/* The guest's keyboard, pointer and clipboard. One thread with an X connection of its own does
 * the work, in the order asked, so that the main loop stays free. Call these from the main loop. */
#pragma once

#include <stdbool.h>

#include "common/channel.h"

/* Connects to `display`, and from then on serves `human`, `release`, `clipboard_get` and
 * `clipboard_put` on `channel` and sends it the notice `clipboard`. Call it before the first
 * program starts. It sets Xlib's error handler, which is the whole process's, to one that ignores
 * errors: a guest's windows vanish at any time. */
int input_start(const char *display, struct channel *channel, struct failure *failure);

/* Performs a normal action (see action.h), which it borrows, and answers `call` with the pointer's
 * {x, y} once the program has taken the events. `wait`, `navigate`, `ask_human` and `ref` are not
 * its part. A cancelled call releases its keys and fails with how much was sent. */
void input_act(json_t *action, struct call *call);
