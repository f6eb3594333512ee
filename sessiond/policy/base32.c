#include "sessiond/policy/base32.h"

#include <string.h>

GBytes *base32_decode(const char *text)
{
    static const char alphabet[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567";
    g_autoptr(GByteArray) bytes = g_byte_array_new();
    unsigned pending = 0;
    int bits = 0;

    for (; *text; text++) {
        const char *digit = strchr(alphabet, g_ascii_toupper(*text));

        if (strchr(" -=\r\n", *text))
            continue;
        if (!digit)
            return NULL;
        pending = pending << 5 | (unsigned)(digit - alphabet);
        bits += 5;
        if (bits >= 8) {
            bits -= 8;
            g_byte_array_append(bytes, &(guint8){ (guint8)(pending >> bits) }, 1);
        }
    }
    return bytes->len > 0 ? g_byte_array_free_to_bytes(g_steal_pointer(&bytes)) : NULL;
}
