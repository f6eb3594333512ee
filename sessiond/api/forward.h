/* Routes that the keeper answers. */
#pragma once

#include "sessiond/api/request.h"

/* Answers with the keeper's JSON, its blob (an image) or its descriptor (a stream). */
void on_forward(struct request *request);

void on_actions(struct request *request);
void on_clipboard(struct request *request);

/* The request's Idempotency-Key bound to its caller, and a digest of its body:
 * {"key", "body"}. NULL without that header. */
json_t *forward_retry_key(const struct request *request);
