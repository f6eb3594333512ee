#include "sessiond/state/role.h"

#include <glib.h>

static const char *const names[] = { "owner",  "launcher", "agent",   "watch",
                                     "review", "live",     "approve", "metrics" };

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
