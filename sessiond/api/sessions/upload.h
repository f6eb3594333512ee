/* A request body that flows to the keeper as it arrives, at the pace at which it is taken. */
#pragma once

#include "sessiond/api/http/request.h"

extern const struct body_sink upload_sink;

/* The route's handler, once the whole body has come. */
void on_uploaded(struct request *request);
