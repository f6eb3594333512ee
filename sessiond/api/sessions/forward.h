/* Routes that the keeper answers. */
#pragma once

#include "sessiond/api/http/request.h"

/* Answers with the keeper's JSON, its blob (an image) or its descriptor (a stream). */
void on_forward(struct request *request);

void on_actions(struct request *request);
void on_clipboard(struct request *request);
