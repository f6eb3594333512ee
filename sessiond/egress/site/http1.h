/* Writes a request to a site in HTTP/1.1. */
#pragma once

#include "sessiond/egress/http/reader.h"
#include "sessiond/egress/route/route.h"

int http1_send_head(const struct route *route, const struct request *request,
                    struct transport *site);

/* The head and the body. -ECANCELED if the guest broke its body off, and -EPIPE if the site stopped
 * reading, in which case it may have answered already. */
int http1_send(const struct route *route, const struct request *request, struct transport *site);
