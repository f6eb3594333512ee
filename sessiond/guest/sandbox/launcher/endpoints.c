/* Covers the sockets and FIFOs in a folder. A read-only mount does not stop a guest from talking
 * through them to a program on the host. */
#include <dirent.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "sessiond/guest/sandbox/launcher/launcher.h"
#include "sessiond/guest/sandbox/launcher/mounts.h"

enum {
    MAX_ENDPOINTS = 1000
};

/* Nobody can open a device on a `nodev` mount. */
static int cover(int folder, const char *name)
{
    struct mount_attr closed = { .attr_set = MOUNT_ATTR_RDONLY | MOUNT_ATTR_NODEV };
    AUTO_CLOSE int tree = open_tree(AT_FDCWD, "/dev/null", OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC);

    if (tree < 0 || mount_setattr(tree, "", AT_EMPTY_PATH, &closed, sizeof(closed)) < 0)
        return -errno;
    if (move_mount(tree, "", folder, name, MOVE_MOUNT_F_EMPTY_PATH) < 0 && errno != ENOENT)
        return -errno;
    return 0;
}

static int type_of(DIR *folder, const struct dirent *entry)
{
    struct stat status;

    if (entry->d_type == DT_UNKNOWN &&
        fstatat(dirfd(folder), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0)
        return IFTODT(status.st_mode);
    return entry->d_type;
}

/* Adds the folders in `path` to `waiting`. One that is gone or cannot be listed is passed over. */
static int cover_in(const char *path, GQueue *waiting, int *count)
{
    DIR *folder = opendir(path);
    int r = 0;

    if (!folder)
        return errno == EACCES || errno == ENOENT ? 0 : -errno;
    for (const struct dirent *entry; r == 0 && (entry = readdir(folder));) {
        const char *name = entry->d_name;
        int type = type_of(folder, entry);

        if (type == DT_DIR && !g_str_equal(name, ".") && !g_str_equal(name, ".."))
            g_queue_push_head(waiting, g_build_filename(path, name, NULL));
        else if (type == DT_SOCK || type == DT_FIFO)
            r = ++*count > MAX_ENDPOINTS ? -E2BIG : cover(dirfd(folder), name);
    }
    closedir(folder);
    return r == -EACCES ? 0 : r;
}

int endpoints_cover(struct launcher *launcher, const char *lent, const char *host)
{
    GQueue waiting = G_QUEUE_INIT;
    int count = 0;
    int r = cover_in(lent, &waiting, &count);

    while (r == 0 && waiting.length > 0) {
        g_autofree char *path = g_queue_pop_head(&waiting);

        r = cover_in(path, &waiting, &count);
    }
    g_queue_clear_full(&waiting, g_free);
    if (r == -E2BIG)
        return refuse(&launcher->failure, 400, "invalid_folder",
                      "%s holds over %d sockets and FIFOs: grant a narrower folder, or a `copy`",
                      host, MAX_ENDPOINTS);
    if (r < 0)
        return refuse(&launcher->failure, 400, "invalid_folder",
                      "cannot close off the sockets and FIFOs in %s (%s): grant a `copy` instead",
                      host, strerror(-r));
    return 0;
}
