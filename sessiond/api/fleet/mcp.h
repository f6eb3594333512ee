/* /mcp in a fleet, where the session is named by the token or the message and not by the path.
 * Outside a fleet none of these does anything. */
#pragma once

#include "sessiond/api/http/request.h"

/* Relays the request, and returns true, if its desktop is on another host. */
bool fleet_relay_mcp(struct request *request);

/* Takes a tool's result. If it says that there is no room here, gives another host's instead. */
json_t *fleet_retry_mcp(const struct request *request, const json_t *message, json_t *result);

/* A cancellation names no desktop, so every host hears it. */
void fleet_spread_mcp(const struct request *request, const json_t *message);
