/* What the commands that serve on loopback share. */
#pragma once

#include <gio/gio.h>

#include "clients/cli/shell/command.h"

/* A socket that listens on 127.0.0.1, on --port or else a free port. NULL on failure. */
GSocket *listen_on_loopback(const struct invocation *invocation, int *port,
                            struct failure *failure);

/* Runs the main loop until `*done`, SIGINT, SIGTERM or SIGHUP. */
void listen_until(bool *done);
