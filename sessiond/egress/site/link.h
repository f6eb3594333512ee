/* One connection to a site. In HTTP/1 it has one user at a time. In HTTP/2 it has any number, and a
 * thread of its own. */
#pragma once

#include <pthread.h>

#include "sessiond/egress/http2/session.h"
#include "sessiond/egress/route/route.h"

enum {
    LINK_IDLE_MS = 300000
};

struct link {
    struct destination destination;
    bool tls;
    struct transport transport;
    struct http2 *http2; /* or NULL */
    pthread_t thread;

    /* Under the pool's lock. */
    int users;
    bool shared;  /* `http2` is running */
    bool retired; /* it gets no new user */
    int64_t idle_since_ms;
};

/* Opens `site`, and shakes hands if `tls`. `protocols` are offered by ALPN, and may be NULL. */
int link_dial(struct route *route, bool tls, const char *const *protocols, struct transport *site,
              struct failure *failure);

/* One that is not connected yet. */
struct link *link_new(const struct destination *destination, bool tls);
/* Takes the transport from `site`, and starts HTTP/2 if that was agreed or the route has it. */
int link_start(struct link *link, const struct route *route, struct transport *site,
               struct failure *failure);
void link_free(struct link *link);

/* For one that is shared or has no user: whether a request could be sent on it. */
bool link_is_alive(struct link *link);
