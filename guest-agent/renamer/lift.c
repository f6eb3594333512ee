#include "guest-agent/renamer/lift.h"

#include <dirent.h>
#include <fcntl.h>
#include <glib.h>
#include <linux/limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>

#include "common/scope.h"
#include "common/text.h"

enum {
    MAX_DEPTH = 200,
    BLOCK = 4096,
};

struct need {
    uint64_t blocks, nodes;
};

static int open_directory(int parent, const char *name, struct stat *status)
{
    AUTO_CLOSE int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    struct stat above;

    if (fd < 0 || fstat(fd, status) < 0 || fstat(parent, &above) < 0)
        return -errno;
    return status->st_dev == above.st_dev ? take_fd(&fd) : -EXDEV;
}

static GPtrArray *list_names(int directory)
{
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    struct dirent **entries = NULL;
    int count = scandirat(directory, ".", &entries, NULL, NULL);

    for (int i = 0; i < count; i++) {
        if (!g_str_equal(entries[i]->d_name, ".") && !g_str_equal(entries[i]->d_name, ".."))
            g_ptr_array_add(names, g_strdup(entries[i]->d_name));
        free(entries[i]);
    }
    free((void *)entries);
    return names;
}

/* A change copies the directory itself up, and the overlay gives one of two layers a single link.
 */
static bool has_lower_part(int directory, const struct stat *before)
{
    struct stat after;

    return fchmod(directory, before->st_mode & ALLPERMS) == 0 && fstat(directory, &after) == 0 &&
           after.st_nlink == 1;
}

/* Adds at least what lifting takes. Without this, a move that fails would leave the disk full. */
/* NOLINTNEXTLINE(misc-no-recursion): MAX_DEPTH bounds it */
static int measure(int parent, const char *name, int depth, struct need *need)
{
    struct stat status = { 0 };
    AUTO_CLOSE int directory = depth < MAX_DEPTH ? open_directory(parent, name, &status) : -ELOOP;

    if (directory < 0 || !has_lower_part(directory, &status))
        return MIN(directory, 0);

    g_autoptr(GPtrArray) names = list_names(directory);
    int r = 0;
    need->nodes += 2; /* its new self, and a whiteout */
    for (guint i = 0; r == 0 && i < names->len; i++) {
        if (fstatat(directory, names->pdata[i], &status, AT_SYMLINK_NOFOLLOW) < 0)
            continue;
        need->nodes += 2;
        if (S_ISREG(status.st_mode))
            need->blocks += ((uint64_t)status.st_size + BLOCK - 1) / BLOCK;
        else if (S_ISDIR(status.st_mode))
            r = measure(directory, names->pdata[i], depth + 1, need);
    }
    return r;
}

static void copy_extended_attributes(int from, int to)
{
    static char names[XATTR_LIST_MAX], value[XATTR_SIZE_MAX];
    ssize_t length = flistxattr(from, names, sizeof(names));

    for (const char *name = names; name < names + length; name += strlen(name) + 1) {
        ssize_t size = fgetxattr(from, name, value, sizeof(value));

        if (size >= 0)
            (void)fsetxattr(to, name, value, (size_t)size, 0);
    }
}

static void restore(int directory, const struct stat *status)
{
    (void)fchmod(directory, status->st_mode & ALLPERMS);
    (void)futimens(directory, (struct timespec[]){ status->st_atim, status->st_mtim });
}

/* Moves a directory entry by entry. It adds to one that is there, so it also undoes itself. */
/* NOLINTNEXTLINE(misc-no-recursion): MAX_DEPTH bounds it */
static int move(int from, const char *name, int to, const char *new_name, int depth)
{
    struct stat status = { 0 }, unused;
    AUTO_CLOSE int source = depth < MAX_DEPTH ? open_directory(from, name, &status) : -ELOOP;

    if (source < 0)
        return source;
    if (mkdirat(to, new_name, S_IRWXU) < 0 && errno != EEXIST)
        return -errno;

    AUTO_CLOSE int target = open_directory(to, new_name, &unused);
    if (target < 0)
        return target;

    g_autoptr(GPtrArray) names = list_names(source);
    int r = fchmod(source, S_IRWXU) < 0 || fchmod(target, S_IRWXU) < 0 ? -errno : 0;
    for (guint i = 0; r == 0 && i < names->len; i++) {
        const char *entry = names->pdata[i];

        if (renameat(source, entry, target, entry) < 0)
            r = errno == EXDEV || errno == ENOTEMPTY || errno == EACCES
                    ? move(source, entry, target, entry, depth + 1)
                    : -errno;
    }
    copy_extended_attributes(source, target);
    restore(source, &status);
    restore(target, &status);
    return r ?: unlinkat(from, name, AT_REMOVEDIR) < 0 ? -errno : 0;
}

int lift_directory(int parent, const char *name)
{
    struct need need = { 0 };
    struct statvfs room;
    int r = measure(parent, name, 0, &need);

    if (r < 0 || need.nodes == 0)
        return r;
    if (fstatvfs(parent, &room) < 0 || need.blocks * BLOCK > room.f_bavail * room.f_frsize ||
        need.nodes > room.f_ffree)
        return -ENOSPC;

    g_autofree char *digits = text_random_hex(8);
    g_autofree char *passing = g_strconcat(".mayfly-move-", digits, NULL);
    r = move(parent, name, parent, passing, 0);
    if (r == 0 && renameat2(parent, passing, parent, name, RENAME_NOREPLACE) < 0)
        r = -errno;
    if (r < 0)
        (void)move(parent, passing, parent, name, 0);
    return r;
}
