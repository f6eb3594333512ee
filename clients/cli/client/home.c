#include "clients/cli/client/home.h"

#include <string.h>
#include <sys/stat.h>

#include "clients/cli/shell/command.h"

bool home_is_remote(void)
{
    return setting("MAYFLY_URL") != NULL;
}

char *home_path(const char *name)
{
    g_autofree char *usual = g_build_filename(g_get_user_state_dir(), "mayfly", NULL);
    g_autofree char *path = g_build_filename(setting("MAYFLY_STATE_DIR") ?: usual, name, NULL);

    return g_canonicalize_filename(path, NULL);
}

static int64_t written_at(const char *folder, const char *name)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    struct stat status;

    if (stat(path, &status) < 0)
        return -1;
    return status.st_mtim.tv_sec * G_USEC_PER_SEC + status.st_mtim.tv_nsec / 1000;
}

char *home_closed_session(const char *prefix)
{
    g_autofree char *path = home_path("receipts");
    g_autoptr(GDir) receipts = *prefix && !home_is_remote() ? g_dir_open(path, 0, NULL) : NULL;
    bool wants_last = strcmp(prefix, "last") == 0;
    g_autofree char *found = NULL;
    int64_t latest = -1;

    for (const char *name; receipts && (name = g_dir_read_name(receipts));) {
        if (!g_str_has_suffix(name, ".json") || !(wants_last || g_str_has_prefix(name, prefix)))
            continue;
        if (found && !wants_last)
            return NULL;

        int64_t written = written_at(path, name);
        if (written <= latest)
            continue;
        latest = written;
        g_free(found);
        found = g_strndup(name, strlen(name) - strlen(".json"));
    }
    return g_steal_pointer(&found);
}
