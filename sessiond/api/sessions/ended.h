/* What the state directory holds of a session that has ended. */
#pragma once

#include "sessiond/api/http/request.h"

void on_receipt(struct request *request);
void on_record(struct request *request);
void on_record_delete(struct request *request);

/* POST /v1/prune */
void on_prune(struct request *request);
