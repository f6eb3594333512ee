/* A held request as the reviewer, the agent and the record see it. */
#pragma once

#include "sessiond/egress/secrets/secrets.h"

enum {
    REDACT_MAX_BODY = 16 << 10
};

/* {method, url, host, path, headers, body, body_size, body_truncated, websocket}. Whatever is named
 * like a credential reads [hidden], unless it is a placeholder. The body must have been read. */
json_t *redact_request(const struct request *request, const struct secrets *secrets);
