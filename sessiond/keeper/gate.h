/* The one gate that every request passes, whatever protocol it came by. */
#pragma once

#include "sessiond/keeper/client.h"

/* Checks the token, the session's state and the grant, gets any approval that the owner asked
 * for, and runs the operation. */
void gate_enter(struct client *client, const char *name);

/* Whether the session's state lets this client's operation run, or be answered, now. */
int gate_check_state(const struct client *client, struct failure *failure);
