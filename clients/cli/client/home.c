#include "clients/cli/client/home.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "clients/cli/shell/command.h"
#include "clients/cli/shell/output.h"
#include "common/scope.h"

#define MCP_LOCK "mcp.lock"

static char *followed; /* the state folder, if it is not the one that the environment names */

bool home_is_remote(void)
{
    return setting("MAYFLY_URL") != NULL;
}

char *home_path(const char *name)
{
    g_autofree char *usual = g_build_filename(g_get_user_state_dir(), "mayfly", NULL);
    g_autofree char *path = g_build_filename(followed ?: setting("MAYFLY_STATE_DIR") ?: usual, name, NULL);

    return g_canonicalize_filename(path, NULL);
}

void home_announce_mcp(void)
{
    static int lock = -1;
    g_autofree char *path = home_path(MCP_LOCK);

    if (lock >= 0 || home_is_remote() || setting("MAYFLY_STATE_DIR") || setting("XDG_STATE_HOME"))
        return;
    lock = open(path, O_RDONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    if (lock >= 0)
        flock(lock, LOCK_SH);
}

static bool has_session(const char *folder, const char *prefix)
{
    g_autofree char *path = g_build_filename(folder, "run", NULL);
    g_autoptr(GDir) running = g_dir_open(path, 0, NULL);

    for (const char *name; running && (name = g_dir_read_name(running));)
        if (g_str_has_suffix(name, ".sock") && g_str_has_prefix(name, prefix ?: ""))
            return true;
    return false;
}

void home_follow_mcp(const char *prefix)
{
    g_autofree char *own = home_path(NULL);
    g_autofree char *bare = g_build_filename(g_get_home_dir(), ".local", "state", "mayfly", NULL);
    g_autofree char *path = g_build_filename(bare, MCP_LOCK, NULL);

    if (home_is_remote() || has_session(own, prefix) || !has_session(bare, prefix))
        return;

    AUTO_CLOSE int lock = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW);
    if (lock < 0 || flock(lock, LOCK_EX | LOCK_NB) == 0)
        return;
    remark("Using %s, where an MCP server has opened a desktop.", bare);
    g_free(followed);
    followed = g_steal_pointer(&bare);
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
