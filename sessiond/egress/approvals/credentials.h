/* Tells a credential from other data by the name of its field or header. */
#pragma once

#include <stdbool.h>

/* The last word of the name decides: "access_token" is a credential, and "token_amount" is not. */
bool is_credential(const char *name, const char *value);
