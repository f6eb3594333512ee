/* Where a connection goes: a host, and the addresses that it was resolved to, once. */
#pragma once

#include "common/failure.h"
#include "sessiond/policy/rule.h"

enum {
    DESTINATION_MAX_ADDRESSES = 16
};

struct destination {
    struct host host;
    size_t count; /* 0 until it is resolved */
    struct address addresses[DESTINATION_MAX_ADDRESSES];
    bool own[DESTINATION_MAX_ADDRESSES]; /* the address is this machine's */
    bool unknown;                        /* only the upstream proxy may be able to resolve it */
    bool in_guest;                       /* it is a server of the guest's own, and has no address */
};

/* Whether it is this host and port, in this spelling. */
bool destination_is(const struct destination *destination, const struct host *host);

/* Whether every place that `part` may have led to is one of `whole`. */
bool destination_covers(const struct destination *whole, const struct destination *part);

int destination_resolve(struct destination *destination, struct failure *failure);

/* One of its addresses, as if that had been asked for. */
struct host destination_address(const struct destination *destination, size_t index);

/* Whether the rule speaks of the host or of any of its addresses. */
bool destination_matches(const struct destination *destination, const struct rule *rule);

/* A socket connected to one of the addresses. Gives up when the peer of `watched_fd` leaves. */
int destination_dial(const struct destination *destination, int watched_fd,
                     struct failure *failure);
