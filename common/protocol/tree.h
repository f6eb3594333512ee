/* The processes below a process, as /proc shows them. */
#pragma once

#include <glib.h>
#include <sys/types.h>

/* Sends `signal` to every descendant of `root`, and looks again until no new one turns up. Returns
 * the pids, without those that were stopped already. */
GArray *tree_signal(pid_t root, int signal);

/* Continues the processes that tree_signal stopped, and frees the list. Takes NULL. */
void tree_continue(GArray *stopped);
