/* Hands a request to the host that holds its session, and that host's answer back. */
#pragma once

#include "sessiond/api/http/request.h"

/* The handler of every request whose `elsewhere` names a host. */
void on_relay(struct request *request);

/* The sink of those whose route has one. */
extern const struct body_sink relay_sink;
