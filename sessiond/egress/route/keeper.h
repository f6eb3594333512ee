/* The keeper, as a connection's thread reaches it. The channel stays with the main thread. */
#pragma once

#include "common/channel.h"

/* Takes `args`, and returns once the notice is in the channel: ahead of whatever happens next. */
void keeper_tell(struct channel *channel, const char *op, json_t *args);

/* Takes `args`, and waits for the answer. -EREMOTEIO with `failure` if the keeper refuses. If the
 * peer of `watched_fd` leaves first, cancels the call and returns -ECANCELED. */
int keeper_ask(struct channel *channel, const char *op, json_t *args, int watched_fd,
               struct message *reply, struct failure *failure);
