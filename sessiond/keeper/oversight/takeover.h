/* A person has the desktop, and the agent is stopped and blind. The hold belongs to a token, not
 * to a connection, so it outlasts a reconnect and a restart of sessiond. */
#pragma once

#include "sessiond/keeper/client.h"

bool takeover_is_active(void);
bool takeover_is_held_by(const struct client *client);

/* The 409 that the agent gets meanwhile. */
int takeover_explain(struct failure *failure);

/* {"by", "since", "yours"}, or JSON null. */
json_t *takeover_json(const struct client *client);

void takeover_begin(struct client *client);
void takeover_end(struct client *client);
