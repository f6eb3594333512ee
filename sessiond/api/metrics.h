/* What Prometheus scrapes. Every label comes from a table in our source, never from a request. */
#pragma once

#include "sessiond/api/request.h"

/* Counts a request whose answer is about to be sent. */
void metrics_note_answer(const struct request *request);

/* Counts a session that has ended, by its receipt's reason (or NULL). */
void metrics_note_ending(const char *reason);

void on_metrics(struct request *request);
