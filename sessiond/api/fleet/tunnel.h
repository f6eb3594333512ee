/* A relayed WebSocket: a handshake with each side, and then their frames as they are. */
#pragma once

#include <libsoup/soup.h>

#include "sessiond/api/http/request.h"

/* Answers the request, unless the owner refuses `handshake`. */
void tunnel_open(struct request *request, SoupMessage *handshake);
