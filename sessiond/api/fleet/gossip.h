/* Every host keeps all launchers and all revocations. Both sets only grow and a revocation always
 * wins, so hosts that merge them in any order end up alike, with no leader and no vote. */
#pragma once

#include "sessiond/api/http/request.h"

/* Learns what the peers know, and from then on keeps comparing. */
void gossip_start(void);

/* False in a fleet until that first exchange, before which a revoked launcher might still pass. */
bool gossip_has_joined(void);

/* Learns what every peer knows now. False if there are peers, and none answered. */
bool gossip_catch_up(void);

/* Sends `news` (see launchers_merge) to every peer, and names in `reply` those that missed it. */
void gossip_tell(const json_t *news, json_t *reply);

/* For peers: GET gives all, or nothing if the query's `unless` is its digest. POST takes news. */
void on_peer_launchers(struct request *request);
void on_peer_news(struct request *request);
