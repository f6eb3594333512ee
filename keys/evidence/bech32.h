/* The checksum of age's keys, which catches a mistyped one before a session runs on it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* `key` is a prefix of that length, the separator "1", and the digits, all in one case. */
bool bech32_is_valid(const char *key, size_t prefix_length);
