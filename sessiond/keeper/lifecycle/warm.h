/* A desktop that starts before anyone has asked for it, for sessiond's pool.
 *
 * Until its claim it has a key, a certificate authority and a blank page. It has no policy, record,
 * deadline or socket, and nothing listens in its network namespace, so nothing goes in or out. */
#pragma once

#include "common/channel.h"
#include "sessiond/sandbox/guest.h"

/* Serves sessiond's `warm`: answers once the blank page is painted. If it fails, the keeper ends.
 */
void warm_start(struct call *call, struct message *request, void *user);

bool warm_is_unclaimed(void);

/* For `start`, once `session` has its owner's spec. */
int warm_claim(struct failure *failure);

/* Loads the spec's `url`, if it has one. */
void warm_show(guest_outcome *done);
