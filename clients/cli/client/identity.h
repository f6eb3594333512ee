/* The user's age identity, which opens their kept records and saved states. */
#pragma once

#include "common/failure.h"

/* Where it is, or will be. */
char *identity_own_path(void);

/* Its public keys, as a JSON array. Makes the identity on first use. NULL on failure. */
json_t *identity_recipients(struct failure *failure);

/* The text of a new identity, which is stored nowhere. NULL on failure. */
char *identity_make(struct failure *failure);
