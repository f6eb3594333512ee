/* Finds out what a connection carries, and whether it is read or passes unread. */
#pragma once

#include "sessiond/egress/proxy/connection.h"

/* Serves a new connection until it has no more use. */
void tunnel_serve(struct connection *connection);
