/* The session routes to which sessiond adds something of its own: links and tokens. */
#pragma once

#include "sessiond/api/http/request.h"

/* Whether the caller may be handed a token that decides approvals. */
bool caller_may_review(const struct caller *caller);

/* The status as the request's caller may see it. `timeout_ms` -1 waits for as long as it takes. */
int session_status(const struct request *request, const char *id, int timeout_ms, json_t **out,
                   struct failure *failure);

void on_list(struct request *request);
void on_status(struct request *request);
void on_close(struct request *request);
void on_token_add(struct request *request);
