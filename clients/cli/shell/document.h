/* Text and JSON files as people save them: with a byte order mark, in UTF-16, with CRLF. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "common/failure.h"

enum {
    DOCUMENT_MAX_SIZE = 16 << 20
};

/* A descriptor to read, or a negative errno. Here and below, "-" is standard input. */
int document_open(const char *path, struct failure *failure);

/* NULL on failure. */
GBytes *document_read_bytes(const char *path, struct failure *failure);

/* The file as UTF-8 without a byte order mark. NULL on failure. */
char *document_read(const char *path, struct failure *failure);

/* NULL on failure, whose message starts with NAME:LINE:COLUMN and quotes none of the text. */
json_t *document_parse(const char *text, const char *name, struct failure *failure);

/* If the failure's message starts with a field's place, such as "secrets[0].host: ", and `text`
 * has that field, puts NAME:LINE:COLUMN before it. The place must start with `root`, which stands
 * for the whole of `text` and may be empty. */
void document_locate(const char *text, const char *name, const char *root, struct failure *failure);
