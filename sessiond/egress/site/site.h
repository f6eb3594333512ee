/* Asks a site. Secrets go into the request here, and their echoes are out of the reply again. */
#pragma once

#include "sessiond/egress/http/reply.h"
#include "sessiond/egress/site/pool.h"

struct visit {
    struct pool *pool;
    struct route *route;
    struct request *request;
    json_t **event; /* reported and taken just before the request leaves */
    bool http2;     /* the guest speaks it, so the site may too */
};

/* Fills `reply`, which must be cleared before the route and the request's unread body go.
 * -ECANCELED if the guest gave up. With -ERESTART the guest should try again, since an old
 * connection failed, and with -EPROTONOSUPPORT it should do so in HTTP/1.1. Other errors come with
 * `failure`. */
int site_ask(const struct visit *visit, struct reply *reply, struct failure *failure);
