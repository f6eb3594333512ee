/* Plays a guest on a channel. */
#pragma once

#include "tests/fuzz/support/input.h"

/* Sends each line as a frame with right counts, so that changes reach the JSON. A line is a digit
 * that picks one of the `fds` to attach (0 for none), a byte that is the blob's size in fours (a
 * space for none), and the JSON. After a "!" the rest goes as it is. The main loop runs after each
 * piece. What comes back must be well-formed frames. */
void frames_play(int socket, struct input input, const int *fds, size_t fd_count);
