/* Puts a value where its placeholder is the whole of one named field or header, and nowhere else.
 * All other bytes of the request stay as they were. */
#pragma once

#include "sessiond/egress/http/request.h"

/* The header is the placeholder, or ends in it as "Bearer" does, or is Basic with it as one half.
 */
bool swap_header(struct head *head, const char *name, const char *placeholder, const char *value);

/* The field is in the body, or in the query of a GET. A JSON field is named by its dotted path. */
bool swap_field(struct request *request, const char *name, const char *placeholder,
                const char *value);

/* Whether the field is there, and says `value` wherever it is: in the query and in the body.
 * A name that starts with ? must be in the query. */
bool swap_field_holds(const struct request *request, const char *name, const char *value);
