/* JSON that a person wrote, whose mistakes are shown with their line and column. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "common/failure.h"

/* NULL on failure, whose message starts with NAME:LINE:COLUMN and quotes none of the text. */
json_t *document_parse(const char *text, const char *name, struct failure *failure);

/* If the failure's message starts with a field's place, such as "secrets[0].host: ", and `text`
 * has that field, puts NAME:LINE:COLUMN before it. The place must start with `root`, which stands
 * for the whole of `text` and may be empty. */
void document_locate(const char *text, const char *name, const char *root, struct failure *failure);
