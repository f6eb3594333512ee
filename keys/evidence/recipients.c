#include "keys/evidence/recipients.h"

#include <glib.h>
#include <string.h>

#include "keys/evidence/age.h"
#include "keys/evidence/bech32.h"

enum {
    RECIPIENT_LENGTH = 62
};

/* The text itself is never repeated: it may be a secret key, pasted by mistake. */
static const char *fault_of(const char *recipient)
{
    if (recipient && g_ascii_strncasecmp(recipient, "AGE-SECRET-KEY-", 15) == 0)
        return "this is a secret key; give its public half, which `age-keygen -y FILE` prints";
    if (!recipient || !g_str_has_prefix(recipient, "age1") || strlen(recipient) != RECIPIENT_LENGTH)
        return "expected an age public key of 62 characters that starts with age1; "
               "`age-keygen` makes one";
    if (!bech32_is_valid(recipient, strlen("age")))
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
