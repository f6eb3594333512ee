/* The age secret keys that open records and saved states. */
#pragma once

#include "common/failure.h"

/* The X25519 keys in the text of an identity file, one a line, as age takes them. NULL on failure,
 * whose message starts with `name`. */
char *identities_parse(const char *text, const char *name, struct failure *failure);

/* The same for the file at `path`. */
char *identities_read(const char *path, struct failure *failure);
