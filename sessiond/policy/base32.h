#pragma once

#include <glib.h>

/* Reads a TOTP seed as sites show it: any case, in groups, padded or not. NULL if it is not one. */
GBytes *base32_decode(const char *text);
