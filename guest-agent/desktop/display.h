/* The X server and the window manager. Call these from a task. */
#pragma once

#include "common/failure.h"

/* Sets DISPLAY. From then on a program may connect, and waits for its answer. */
int display_listen(struct failure *failure);

/* Starts Xvfb and waits until it answers. If it ends after that, so does this process. */
int display_start(int width, int height, struct failure *failure);

/* Starts Openbox and waits until it manages windows. It is started again if it ends; if it keeps
 * ending, so does this process. */
int display_manage(struct failure *failure);
