/* What hosts ask each other, which nobody else can. */
#pragma once

#include "sessiond/api/request.h"

/* The route of a request from a peer, or NULL if it is one of the API's. */
const struct route *fleet_route(const struct request *request);
