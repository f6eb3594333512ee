/* One connection from the guest, and the one to a site that goes with it. */
#pragma once

#include "sessiond/egress/http/reader.h"
#include "sessiond/egress/proxy/gateway.h"

enum {
    CONNECTION_IDLE_MS = 300000
};

struct connection {
    struct gateway *gateway;
    int loopback_port; /* 0 if it came to the proxy */
    struct stream client;
    struct stream site;

    /* After CONNECT or on a loopback port, every request must be for this host. */
    bool tunnelled;
    struct host tunnel;
    /* Why the tunnel leads nowhere, kept for the request that is about to come through it. */
    struct failure setback;
    int64_t setback_ms;

    /* The rules allow `destination`, which does not change while this is set. */
    bool admitted;
    bool in_guest; /* it is a server of the guest's own */
    struct destination destination;
    struct verdict verdict;
};

/* route.c */

/* Judges and resolves `host`, unless the connection already leads there. */
int route_choose(struct connection *connection, const struct host *host, struct failure *failure);

/* Whether the destination has approvals or secrets, and whether we must read its traffic at all. */
bool route_is_guarded(const struct connection *connection);
bool route_is_inspected(const struct connection *connection);

/* Whether `site` is the upstream proxy itself, which takes whole URLs. */
bool route_speaks_to_parent(const struct connection *connection, bool tls);

/* Opens `site`, unless it is open and has TLS or not as wanted. */
int route_connect(struct connection *connection, bool tls, struct failure *failure);

/* Sends the `request` notice, with what `event` (taken, or NULL) holds. NULL `failure` is success.
 */
void route_report(struct connection *connection, json_t *event, const struct failure *failure);

/* tunnel.c */

void tunnel_serve_loopback(struct connection *connection);
void tunnel_serve_connect(struct connection *connection, const struct head *request);

/* exchange.c */

/* Serves HTTP requests until the connection has no more use. */
void exchange_serve(struct connection *connection);

/* response.c */

/* Passes on the site's answer to `request`. 1 if the guest may send another request, 0 if not, or
 * a negative errno with `failure` if nothing was sent yet. -ENODATA: the site closed unanswering.
 */
int response_forward(struct connection *connection, const struct reader *request,
                     struct failure *failure);
