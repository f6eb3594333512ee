/* Reset: a new vault under a new key takes over the checkpoints, the old desktop is destroyed, and
 * a new one starts. The id, tokens, record, policy and spent budget stay. */
#pragma once

#include "sessiond/keeper/core/client.h"

void reset_on_request(struct client *client);

/* For a session that is ending: kills the vault that was being prepared. */
void reset_abandon(channel_event *on_gone, void *user);
