/* What all connections share, and the thread that each one gets. */
#pragma once

#include "common/channel.h"
#include "sessiond/egress/approvals/approvals.h"
#include "sessiond/egress/net/tls.h"
#include "sessiond/egress/proxy/network.h"
#include "sessiond/egress/proxy/parent.h"
#include "sessiond/egress/secrets/secrets.h"

enum {
    GATEWAY_MAX_CONNECTIONS = 512,
    GATEWAY_MAX_BUFFERED = 128 << 20,
    GATEWAY_MAX_HELD = 32,
};

struct gateway {
    /* Fixed before the first connection. */
    struct channel *keeper;
    struct tls *tls;
    struct parent *parent; /* or NULL */
    struct secrets *secrets;
    struct approvals *approvals;
    bool inspect;

    /* Atomic. */
    int buffered; /* bytes of request bodies */
    int held;

    /* Guards what follows, and each connection's `admitted`. */
    GMutex lock;
    struct network network;
    GHashTable *connections;
    GSList *listeners;
};

/* For the main thread. Takes `fd`, and accepts there: as a proxy for port 0, else as localhost. */
void gateway_listen(struct gateway *gateway, int fd, int port);
bool gateway_is_listening(struct gateway *gateway, int port);

/* For the main thread. Drops the listeners, connections and armed decisions of a guest that ended.
 */
void gateway_forget_guest(struct gateway *gateway);

/* For the main thread. Changes the rules, and cuts each connection that they no longer allow. */
void gateway_update(struct gateway *gateway, const json_t *rules);
