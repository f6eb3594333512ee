/* Idempotency-Key for batches: a retry gets the first attempt's reply and sends nothing again. */
#pragma once

#include "sessiond/keeper/core/client.h"

struct retry;

/* True if the client's key was seen before; it then is answered, now or when that batch ends. */
bool retry_answer(struct client *client);

/* Whether retry_answer would answer the client. */
bool retry_is_repeat(const struct client *client);

/* Whether a batch, or a part of a model's calls, was begun under that `call_key`. Takes NULL. */
bool retries_know_call(const char *call);

struct retry_work {
    /* Interrupts the batch, which may finish its retry at once. */
    void (*stop)(void *batch, const struct failure *reason);
    bool (*awaits_person)(const void *batch);
};

/* NULL if the client sent no key. The batch is stopped once nobody has waited for it for
 * `linger_ms`; if that is negative, never. One that awaits a person outlasts sessiond's end. */
struct retry *retry_begin(const struct client *client, int64_t linger_ms,
                          const struct retry_work *work, void *batch);

/* The client that began it has gone. */
void retry_note_leaving(struct retry *retry, const struct client *client);

/* Stops the batch that has the client's key, or refuses it if it is still on its way. */
void retry_cancel(struct client *client);

/* Answers and releases the client that began it, and answers its repeats. Takes a NULL retry. A
 * reply without a body means `failure`: nothing was sent, so the key is free again. */
void retry_finish(struct retry *retry, struct client *client, struct message reply,
                  const struct failure *failure);
