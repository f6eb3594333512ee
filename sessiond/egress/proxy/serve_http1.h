/* Speaks HTTP/1 to the guest. */
#pragma once

#include "sessiond/egress/proxy/connection.h"

/* Serves requests until the connection has no more use. If `connect` is not NULL, a CONNECT ends
 * that too: it is moved there unanswered, and the result is true. */
bool serve_http1(struct connection *connection, struct head *connect);
