/* `mayfly view --vnc`: lets desktop VNC clients reach the session's WebSocket. */
#pragma once

#include "clients/cli/shell/command.h"

/* Returns once the session has closed or the user interrupts. */
int vnc_serve(struct invocation *invocation, struct failure *failure);
