/* /mcp in a fleet, where the session is named by the token or the message and not by the path.
 * Outside a fleet none of these does anything. */
#pragma once

#include "sessiond/api/http/request.h"

/* Relays the request, and returns true, if its desktop is on another host. `message` is NULL if
 * the body is not JSON. */
bool mcp_fleet_relay(struct request *request, const json_t *message);

/* Takes a tool's result. If it says that there is no room here, gives another host's instead. */
json_t *mcp_fleet_retry(const struct request *request, const json_t *message, json_t *result);

/* A cancellation names no desktop, so every host hears it. */
void mcp_fleet_spread(const struct request *request, const json_t *message);
