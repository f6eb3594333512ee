#include "sessiond/state/role.h"

#include <glib.h>
#include <string.h>

enum {
    SIGNATURE_DIGITS = 40
};

static const char *const names[] = { "owner", "launcher", "agent",   "watch", "review",
                                     "live",  "approve",  "metrics", "link" };

const char *role_name(enum role role)
{
    return role ? names[__builtin_ctz(role)] : "anonymous";
}

enum role role_from_name(const char *name)
{
    for (unsigned i = 0; i < G_N_ELEMENTS(names); i++)
        if (g_strcmp0(name, names[i]) == 0)
            return 1U << i;
    return 0;
}

char *role_sign_token(const char *key, const char *session, enum role role, uint32_t serial)
{
    g_autofree char *claim = g_strdup_printf("mf.%s.%s.%u", role_name(role), session, serial);
    g_autofree char *signature =
        g_compute_hmac_for_string(G_CHECKSUM_SHA256, (const guchar *)key, strlen(key), claim, -1);

    return g_strdup_printf("%s.%.*s", claim, SIGNATURE_DIGITS, signature);
}
