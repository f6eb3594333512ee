/* Which host a session opens on. Outside a fleet each of these changes nothing. */
#pragma once

#include "sessiond/api/http/request.h"

struct question;

/* With `entry` reserved here, checks the launcher's quota and the retry key against every host
 * that answers. A key that belongs to another host is a no_room, which place_elsewhere follows. */
int place_settle(const json_t *entry, const json_t *launcher, struct failure *failure);

/* After an open failed here with `failure`: if that was for want of room, opens `spec` on the host
 * that has the request's retry key, or else the most room, and gives that host's reply. */
int place_elsewhere(const struct request *request, const json_t *spec, json_t **out,
                    struct failure *failure);

/* The same for any question that opens a session. `key` and `says_full` may be NULL. */
int place_ask_with_room(const struct question *question, const char *key,
                        bool (*says_full)(const json_t *reply), json_t **out,
                        struct failure *failure);

/* For peers: {"room", "claims"}, the latter for the query's `launcher` and `key`. */
void on_peer_room(struct request *request);
