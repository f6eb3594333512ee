/* The workers and worklets of pages. The browser holds each new one back until we have attached. */
#pragma once

#include "guest-agent/chromium/cdp/target.h"

/* Follows the requests and the console of a worker that `owner`, or another of its workers, has
 * started. */
void workers_add(const char *session, Target *owner);

/* The page or frame that a worker belongs to, or NULL if `session` is no worker's. */
Target *workers_find_owner(const char *session);

/* Forgets that session, and the workers of targets that have gone. */
void workers_remove(const char *session);
