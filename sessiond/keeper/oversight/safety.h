/* The safety checks that a model's vendor attaches to a call. */
#pragma once

#include "sessiond/keeper/core/client.h"

/* Takes {"vendor", "message", "call"}. Answers {"state", "id", "answer"} once the spec's `safety`,
 * or a person, has decided. */
void safety_check(struct client *client);
