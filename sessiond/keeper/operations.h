/* All that a client can ask of the keeper. */
#pragma once

#include "sessiond/keeper/core/client.h"

/* Sends the client's request through the gate to the operation of that name. */
void operations_run(struct client *client, const char *name);
