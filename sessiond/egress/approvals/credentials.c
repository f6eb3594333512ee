#include "sessiond/egress/approvals/credentials.h"

#include <glib.h>
#include <string.h>

#include "common/fields.h"

enum {
    MIN_SESSION_ID = 16
};

/* What may follow the word that names the credential, as in "pin_confirmation" or "otp2". */
#define QUALIFIERS \
    "(_?(confirm(ation)?|again|repeat|first|second|new|old|current|value|code|key|[0-9]+))*_?$"

/* "user[newPassword]" becomes "user_new_password_". */
static char *split_words(const char *name)
{
    GString *words = g_string_new(NULL);

    for (const char *at = name; *at; at++) {
        bool boundary =
            !g_ascii_isalnum(*at) || (at > name && g_ascii_isupper(*at) && g_ascii_islower(at[-1]));

        if (boundary && !g_str_has_suffix(words->str, "_"))
            g_string_append_c(words, '_');
        if (g_ascii_isalnum(*at))
            g_string_append_c(words, g_ascii_tolower(*at));
    }
    return g_string_free(words, FALSE);
}

bool is_credential(const char *name, const char *value)
{
    static const char pattern[] =
        "pass_?(word|wort|wd|phrase|code)(?!less)|"
        "(pwd|secret|token|credentials?|cookie|[cx]srf|cvv|cvc|(api|access|private)_?key|"
        "(card|cc)_?n(umber|um|o)|(security|verification|recovery)_?code|sess(ion)?_?(id|key)|"
        "(^|_)(pass|pw|pin|t?otp|mfa|2fa|ssn|csc|auth|authorization|jwt))" QUALIFIERS;
    static GRegex *regex;
    g_autofree char *words = split_words(name);

    if (g_once_init_enter(&regex))
        g_once_init_leave(&regex, g_regex_new(pattern, 0, 0, NULL));
    /* A switch such as "reset_password=true" holds nothing worth hiding. */
    if (g_strv_contains(NAMES("", "true", "false", "on", "off"), value))
        return false;
    /* A session may also be one of a conference. */
    return g_regex_match(regex, words, 0, NULL) ||
           (g_str_has_suffix(words, "session") && strlen(value) >= MIN_SESSION_ID &&
            !strchr(value, ' '));
}
