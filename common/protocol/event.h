/* The `events` of a batch's reply: what happened on the desktop besides the actions themselves. */
#pragma once

#include <jansson.h>

/* A copy of a guest's report with only the known fields, cut to size. NULL for an unknown type. */
json_t *event_normalize(const json_t *report);

/* One line for a model or a person. The guest's own words are quoted as JSON strings. */
char *event_describe(const json_t *event);
