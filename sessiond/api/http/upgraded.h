/* A connection that has left HTTP, as a plain socket whether or not it has TLS.
 *
 * libmicrohttpd 0.9.75 offers that itself, but under TLS it moves four bytes at a time and never
 * passes on the client's leaving. So the bytes are moved here. */
#pragma once

#include "sessiond/api/http/request.h"

/* `early` came from the client along with its handshake. The socket is lent until this returns. */
typedef void upgraded_handler(struct request *request, int client, GBytes *early);

/* Whether the request is a WebSocket's handshake, of version 13. */
bool request_asks_upgrade(const struct request *request);

/* Accepts such a one. `handler` runs if the answer reaches the client, and the request lasts until
 * it ends. */
void respond_upgrade(struct request *request, upgraded_handler *handler);
