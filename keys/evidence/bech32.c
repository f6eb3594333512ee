#include "keys/evidence/bech32.h"

#include <glib.h>
#include <stdint.h>
#include <string.h>

static uint32_t step(uint32_t sum, uint32_t value)
{
    static const uint32_t generator[] = { 0x3b6a57b2, 0x26508e6d, 0x1ea119fa, 0x3d4233dd,
                                          0x2a1462b3 };
    uint32_t next = (sum & 0x1ffffff) << 5 ^ value;

    for (size_t i = 0; i < G_N_ELEMENTS(generator); i++)
        if (sum >> (25 + i) & 1)
            next ^= generator[i];
    return next;
}

bool bech32_is_valid(const char *key, size_t prefix_length)
{
    static const char alphabet[] = "qpzry9x8gf2tvdw0s3jn54khce6mua7l";
    g_autofree char *lower = g_ascii_strdown(key, -1);
    g_autofree char *upper = g_ascii_strup(key, -1);
    uint32_t sum = 1;

    for (size_t i = 0; i < prefix_length; i++)
        sum = step(sum, (uint8_t)lower[i] >> 5);
    sum = step(sum, 0);
    for (size_t i = 0; i < prefix_length; i++)
        sum = step(sum, (uint8_t)lower[i] & 31);
    for (const char *at = lower + prefix_length + 1; *at; at++) {
        const char *digit = strchr(alphabet, *at);

        if (!digit)
            return false;
        sum = step(sum, (uint32_t)(digit - alphabet));
    }
    return sum == 1 && (strcmp(key, lower) == 0 || strcmp(key, upper) == 0);
}
