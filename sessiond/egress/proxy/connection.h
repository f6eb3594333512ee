/* One connection from the guest, and those to sites that go with it. */
#pragma once

#include "sessiond/egress/site/pool.h"

enum {
    CONNECTION_IDLE_MS = 300000
};

struct connection {
    int loopback_port; /* 0 if it came to the proxy */
    struct transport guest;
    struct route route; /* of the tunnel, and of each request in HTTP/1 */
    struct pool pool;

    /* After CONNECT or on a loopback port, every request must be for this host. */
    struct host tunnel;
    /* Why the tunnel leads nowhere, kept for the request that is about to come through it. */
    struct failure setback;
    int64_t setback_ms;
};

/* Takes `fd`. */
void connection_init(struct connection *connection, struct gateway *gateway, int fd,
                     int loopback_port);
void connection_clear(struct connection *connection);
