#include "guest-agent/chromium/cdp/workers.h"

static GHashTable *owners; /* held targets, by their workers' sessions */

void workers_add(const char *session, Target *owner)
{
    if (!owners)
        owners =
            g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)target_release);
    g_hash_table_insert(owners, g_strdup(session), target_hold(owner));
    target_follow_session(session);
}

Target *workers_find_owner(const char *session)
{
    return owners && session ? g_hash_table_lookup(owners, session) : NULL;
}

static gboolean has_ended(void *session, void *owner, void *ended)
{
    return ((Target *)owner)->gone || is(session, ended);
}

void workers_remove(const char *session)
{
    if (owners)
        g_hash_table_foreach_remove(owners, has_ended, (void *)session);
}
