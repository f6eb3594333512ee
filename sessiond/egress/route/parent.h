/* A company's proxy, through which sites are reached. */
#pragma once

#include "sessiond/egress/net/dial.h"
#include "sessiond/egress/net/transport.h"

struct parent {
    struct host host;
    char *authorization; /* the value of Proxy-Authorization, or NULL */
    GArray *exceptions;  /* struct rule */
    bool except_all;
};

/* `url` is http://[user:password@]host[:port]; `no_proxy` (or NULL) is the usual comma list. */
int parent_new(const char *url, const char *no_proxy, struct parent **out, struct failure *failure);

/* Takes NULL. Localhost is always reached directly. */
bool parent_carries(const struct parent *parent, const struct destination *destination);

/* Opens `transport` to the proxy, and through it to `tunnel_to` unless that is NULL. */
int parent_connect(const struct parent *parent, const struct host *tunnel_to, int watched_fd,
                   struct transport *transport, struct failure *failure);

/* Says what the proxy's refusal with this status means. */
int parent_refused(int status, const struct host *host, struct failure *failure);
