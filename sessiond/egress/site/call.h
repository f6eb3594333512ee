/* One request on a link, and the reply that comes back on it. */
#pragma once

#include "sessiond/egress/http/reply.h"
#include "sessiond/egress/site/pool.h"

/* Both take a link that `pool` lent, which goes back when `reply` is cleared, even after a failure.
 * They fail as reader_head and http2_read_head do, and with -ECANCELED if the guest gave up. */
int call_http1(struct pool *pool, struct link *link, const struct route *route,
               const struct request *request, struct reply *reply);
int call_http2(struct pool *pool, struct link *link, const struct route *route,
               const struct request *request, struct reply *reply);
