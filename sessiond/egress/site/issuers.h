/* Fetches a certificate that a site left out of its chain, as Chromium does. The session's rules
 * apply, and the log has the request. */
#pragma once

#include "sessiond/egress/route/route.h"

/* The `fetch` of a struct issuer_source whose `user` is the route to the site. */
GBytes *issuers_fetch(const char *url, void *site_route, struct failure *failure);
