/* A connection that has left HTTP, as a plain socket whether or not it has TLS.
 *
 * libmicrohttpd 0.9.75 offers that itself, but under TLS it moves four bytes at a time and never
 * passes on the client's leaving. So the bytes are moved here. */
#pragma once

#include "sessiond/api/request.h"

/* `early` came from the client along with its handshake. The socket is lent until this returns. */
typedef void upgraded_handler(struct request *request, int client, GBytes *early);

/* Answers 101. `handler` runs if that reaches the client, and the request lasts until it ends. */
void respond_upgrade(struct request *request, upgraded_handler *handler);
