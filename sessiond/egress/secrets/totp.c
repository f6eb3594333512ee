#include "sessiond/egress/secrets/totp.h"

#include <openssl/hmac.h>
#include <openssl/sha.h>
#include <string.h>

enum {
    STEP_S = 30
};

void totp_code(GBytes *seed, int64_t unix_s, char out[static TOTP_DIGITS + 1])
{
    uint64_t counter = GUINT64_TO_BE((uint64_t)unix_s / STEP_S);
    uint8_t mac[SHA_DIGEST_LENGTH] = { 0 };
    uint32_t window;

    HMAC(EVP_sha1(), g_bytes_get_data(seed, NULL), (int)g_bytes_get_size(seed),
         (const uint8_t *)&counter, sizeof(counter), mac, NULL);
    memcpy(&window, mac + (mac[SHA_DIGEST_LENGTH - 1] & 0x0f), sizeof(window));
    g_snprintf(out, TOTP_DIGITS + 1, "%06u", (GUINT32_FROM_BE(window) & 0x7fffffff) % 1000000);
}
