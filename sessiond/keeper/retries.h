/* Idempotency-Key for batches: a retry gets the first attempt's reply and sends nothing again. */
#pragma once

#include "sessiond/keeper/client.h"

struct retry;

/* True if the client's key was seen before; it then is answered, now or when that batch ends. */
bool retry_answer(struct client *client);

/* NULL if the client sent no key. */
struct retry *retry_begin(const struct client *client);

/* `reply` is lent. Without one nothing was sent, so the key is free again. Takes a NULL retry. */
void retry_finish(struct retry *retry, const struct message *reply, const struct failure *failure);
