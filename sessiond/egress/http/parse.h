/* Turns the text of an HTTP/1 head into a struct head.
 *
 * A response is read as leniently as Chromium reads it. Egress writes every message out afresh, so
 * the next reader sees only what was understood here. */
#pragma once

#include "sessiond/egress/http/head.h"

/* Both return -EMSGSIZE for too many headers, and -EBADMSG for what is malformed. `text` is
 * overwritten. `*old_version` says that it is older than HTTP/1.1. */
int parse_request(char *text, struct head *head, bool *old_version);
int parse_response(char *text, struct head *head, bool *old_version);
