/* sessiond's call that waits for a desktop: a `start`, or the pool's `warm` before it. */
#pragma once

#include "common/channel.h"

enum feed_end {
    FEED_GUEST,
    FEED_VIEWER,
};

/* Takes `call`, and closes the session if it is not answered in time. */
void opening_begin(struct call *call);

/* Opens the state directory and makes the screen's feed, unless `warm` has. */
int opening_prepare(struct failure *failure);
int opening_take_feed(enum feed_end end);

/* Closes the session after a `failure`, which may be NULL. False once it is closing. */
bool opening_goes_on(const struct failure *failure);

/* Both do nothing if the call has had its answer. */
void opening_succeed(void);
void opening_fail(const struct failure *failure);
