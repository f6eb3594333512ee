/* Speaks HTTP/2 to the guest. Each request has a thread and a route of its own. */
#pragma once

#include "sessiond/egress/proxy/connection.h"

/* Serves requests until the connection has no more use. */
void serve_http2(struct connection *connection);
