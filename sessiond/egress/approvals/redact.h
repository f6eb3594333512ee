/* A held request as the reviewer, the agent and the record see it. */
#pragma once

#include "sessiond/egress/secrets/secrets.h"

enum {
    REDACT_MAX_BODY = 16 << 10
};

/* {method, url, host, path, headers, body, fields, body_size, body_truncated, websocket, hidden,
 * not_shown}. A credential reads [hidden], unless it is a placeholder, and `hidden` lists its name.
 * `not_shown` has a sentence for everything else that is left out. The body must have been read. */
json_t *redact_request(const struct request *request, const struct secrets *secrets);
