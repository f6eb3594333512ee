/* GET /openapi.json. The file openapi/openapi.json describes each operation's meaning and shapes.
 * What the code already says is added from there: who may use it, and the ranges of limits. */
#pragma once

#include "sessiond/api/http/request.h"

/* A route that the file does not describe still appears, with its roles alone. */
void openapi_respond(struct request *request, const struct route *routes, size_t count);
