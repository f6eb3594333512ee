/* Accepts the guest's connections, and gives each one a thread. For the main thread. */
#pragma once

#include "sessiond/egress/route/gateway.h"

/* Takes `fd`, and accepts there: as a proxy for port 0, else as localhost. */
void listener_open(struct gateway *gateway, int fd, int port);
bool listener_is_open(const struct gateway *gateway, int port);

/* Drops the listeners, connections and armed decisions of a guest that ended. */
void listener_forget_guest(struct gateway *gateway);
