/* The checks that every request passes before its route's handler sees it. */
#pragma once

#include "sessiond/api/http/request.h"

/* Host, Origin, peer, route, token, rate, role and session, in that order. Fills in the request. */
int admit(struct request *request, struct failure *failure);

/* The request's Origin if --allow-origin names it, else NULL. */
const char *admitted_origin(const struct request *request);
