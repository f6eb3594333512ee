/* What Prometheus scrapes. Every label comes from a table in our source, never from a request. */
#pragma once

#include "sessiond/api/http/request.h"

/* Counts a request whose answer is about to be sent. */
void metrics_note_answer(const struct request *request);

void on_metrics(struct request *request);
