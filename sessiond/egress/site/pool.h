/* The links to sites that go with one connection from the guest. Its requests may share it. */
#pragma once

#include "sessiond/egress/site/link.h"

enum {
    POOL_LINKS_PER_SITE = 6 /* in use in HTTP/1, as in Chromium. Further requests wait their turn */
};

struct pool {
    guint max_idle; /* may be raised before the first request */
    GMutex lock;
    GQueue links; /* the last used first */
    GQueue waiters;
};

/* What a request needs of its link. */
struct need {
    struct route *route;
    bool tls;
    bool http2; /* it may be HTTP/2 */
    bool fresh; /* it must be new */
};

void pool_init(struct pool *pool);

/* These two need every link to be back. */
void pool_empty(struct pool *pool);
void pool_clear(struct pool *pool);

/* Takes the transport from `site`, for a request to come. */
void pool_add(struct pool *pool, const struct route *route, struct transport *site);

/* What `host` was resolved to, if a link to it is alive. */
bool pool_recall(struct pool *pool, const struct host *host, struct destination *known);

/* Lends a link. 1 if it is older than this call, 0 if it is new. */
int pool_take(struct pool *pool, const struct need *need, struct link **out,
              struct failure *failure);
void pool_return(struct pool *pool, struct link *link, bool reusable);
