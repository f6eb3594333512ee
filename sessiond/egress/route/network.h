/* The decision on where a session may connect. */
#pragma once

#include "sessiond/egress/net/dial.h"

struct network {
    GArray *allow; /* struct rule */
    GArray *deny;
    bool has_url;
    struct rule url;
    int daemon_port;
};

struct ruling {
    char rule[HOST_MAX_TEXT];       /* the one that decided, if any did */
    char suggestion[HOST_MAX_TEXT]; /* of a refusal: the allow rule that would lift it, if any */
};

/* Takes the lists that `rules`, a normalised network, has. */
void network_update(struct network *network, const json_t *rules);

/* 0, or a 403. A destination is judged before it is resolved, so that a name which no rule allows
 * never reaches a resolver, and again with its addresses. */
int network_judge(const struct network *network, const struct destination *destination,
                  struct ruling *ruling, struct failure *failure);

/* What network_loopback_ports would give after network_update. */
json_t *network_preview_ports(const struct network *network, const json_t *rules);

/* The ports of the host's loopback that should appear on the guest's. */
json_t *network_loopback_ports(const struct network *network);
