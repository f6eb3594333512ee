/* The two sandboxes for commands, with and without the display. Each starts at first use. */
#pragma once

#include "common/channel.h"

/* Sends one of guest-runner's notices. Consumes `notice`. */
int runners_notify(bool display, const char *op, struct message notice);

/* Ends that sandbox and all that runs in it. */
void runners_kill(bool display);

bool runners_are_frozen(void);
