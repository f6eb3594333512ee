/* Finds a request's row in the table of routes. */
#pragma once

#include "sessiond/api/http/request.h"

/* Sets the request's route, session and item. */
int routes_match(struct request *request, struct failure *failure);
