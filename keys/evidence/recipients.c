#include "keys/evidence/recipients.h"

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "keys/evidence/age.h"

enum {
    RECIPIENT_LENGTH = 62
};

static uint32_t bech32_step(uint32_t sum, uint32_t value)
{
    static const uint32_t generator[] = { 0x3b6a57b2, 0x26508e6d, 0x1ea119fa, 0x3d4233dd,
                                          0x2a1462b3 };
    uint32_t next = (sum & 0x1ffffff) << 5 ^ value;

    for (size_t i = 0; i < G_N_ELEMENTS(generator); i++)
        if (sum >> (25 + i) & 1)
            next ^= generator[i];
    return next;
}

/* Bech32's checksum catches a mistyped key here, before a session runs on it. */
static bool has_valid_checksum(const char *recipient)
{
    static const char alphabet[] = "qpzry9x8gf2tvdw0s3jn54khce6mua7l";
    static const uint8_t prefix[] = {
        'a' >> 5, 'g' >> 5, 'e' >> 5, 0, 'a' & 31, 'g' & 31, 'e' & 31
    };
    uint32_t sum = 1;

    for (size_t i = 0; i < sizeof(prefix); i++)
        sum = bech32_step(sum, prefix[i]);
    for (const char *at = recipient + strlen("age1"); *at; at++) {
        const char *digit = strchr(alphabet, *at);

        if (!digit)
            return false;
        sum = bech32_step(sum, (uint32_t)(digit - alphabet));
    }
    return sum == 1;
}

/* The text itself is never repeated: it may be a secret key, pasted by mistake. */
static const char *fault_of(const char *recipient)
{
    if (recipient && g_ascii_strncasecmp(recipient, "AGE-SECRET-KEY-", 15) == 0)
        return "this is a secret key; give its public half, which `age-keygen -y FILE` prints";
    if (!recipient || !g_str_has_prefix(recipient, "age1") || strlen(recipient) != RECIPIENT_LENGTH)
        return "expected an age public key of 62 characters that starts with age1; "
               "`age-keygen` makes one";
    if (!has_valid_checksum(recipient))
        return "the key's checksum is wrong; copy the key again";
    return NULL;
}

int recipients_validate(const json_t *recipients, const char *place, struct failure *failure)
{
    size_t count = json_array_size(recipients);

    if (count < 1 || count > RECIPIENTS_MAX)
        return refuse(failure, 400, "invalid_recipient",
                      "%s: expected a list of 1 to %d age public keys", place, RECIPIENTS_MAX);
    for (size_t i = 0; i < count; i++) {
        const char *fault = fault_of(json_string_value(json_array_get(recipients, i)));

        if (fault)
            return refuse(failure, 400, "invalid_recipient", "%s[%zu]: %s", place, i, fault);
    }

    g_autofree char *age = age_find("age", failure);
    return age ? 0 : -ENOENT;
}
