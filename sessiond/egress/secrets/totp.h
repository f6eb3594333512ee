#pragma once

#include <glib.h>
#include <stdint.h>

enum {
    TOTP_DIGITS = 6
};

/* The code of RFC 6238 as authenticator apps make it: SHA-1, six digits, 30 seconds. */
void totp_code(GBytes *seed, int64_t unix_s, char out[static TOTP_DIGITS + 1]);
