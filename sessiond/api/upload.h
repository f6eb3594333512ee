/* A request body that flows to the keeper as it arrives, at the pace at which it is taken. */
#pragma once

#include "sessiond/api/request.h"

/* Either may answer the request with an error, after which the rest of the body is dropped. */
void upload_begin(struct request *request);
void upload_write(struct request *request, const char *data, size_t size);

/* The route's handler, once the whole body has come. */
void on_uploaded(struct request *request);
