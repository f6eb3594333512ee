/* Where a spec's `from` finds its saved state. sessiond only ever sees it sealed. */
#pragma once

#include "sessiond/api/http/request.h"

/* POST /checkpoints/{id}/export */
void on_export(struct request *request);

/* POST /v1/saved: keeps the body in a nameless file until an open uses it, or for ten minutes. */
extern const struct body_sink saved_sink;
void on_saved(struct request *request);

/* Hands the upload in the query's `id` to the peer that opens it. */
void on_peer_saved(struct request *request);

/* The uploads that arrive or wait. */
int saved_count(void);

/* Checks `from`, and returns the sealed bytes as a descriptor and the identity, which is lent. */
int saved_open(const struct request *request, json_t *from, const char **identity,
               struct failure *failure);
