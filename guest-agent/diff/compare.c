/* The upper layer only says where to look, so whiteouts and opaque folders need no reading: what
 * counts is how the copy differs from the original. */
#include <dirent.h>
#include <fcntl.h>
#include <stdbool.h>
#include <string.h>

#include "guest-agent/diff/diff.h"

enum {
    MAX_CHANGES = 50000,
    MAX_PATH_BYTES = 4 << 20, /* of all changes together, so that their list fits a frame */
    CHUNK = 65536,
};

struct walk {
    const struct layers *layers;
    GQueue folders;
    GPtrArray *changes;
    size_t path_bytes;
};

static void change_free(void *user)
{
    struct change *change = user;

    g_free(change->path);
    g_free(change);
}

static bool is_absent(int error)
{
    return error == -ENOENT || error == -ENOTDIR || error == -ELOOP;
}

static int look_up(int layer, const char *path, struct stat *status)
{
    AUTO_CLOSE int fd = content_open_path(layer, path, O_PATH);

    *status = (struct stat){ 0 };
    if (fd < 0)
        return is_absent(fd) ? 0 : fd;
    return fstat(fd, status) < 0 ? -errno : 0;
}

static int add_names(int layer, const char *path, GHashTable *names)
{
    int fd = content_open_path(layer, path, O_RDONLY | O_DIRECTORY);
    DIR *folder = fd < 0 ? NULL : fdopendir(fd);

    if (!folder)
        return is_absent(fd) ? 0 : MIN(fd, -1);
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (!g_str_equal(entry->d_name, ".") && !g_str_equal(entry->d_name, ".."))
            g_hash_table_add(names, g_build_filename(path, entry->d_name, NULL));
    closedir(folder);
    return 0;
}

/* 1, 0 or a negative errno. Of the mode, only the type and the owner's right to run it count. */
static int differs(const struct layers *layers, const struct change *change)
{
    static char chunks[2][CHUNK];

    if (((change->before.st_mode ^ change->after.st_mode) & (S_IFMT | S_IXUSR)) ||
        change->before.st_size != change->after.st_size)
        return 1;

    AUTO_CLOSE int before = content_open(layers->original, change->path, &change->before);
    AUTO_CLOSE int after = content_open(layers->copy, change->path, &change->after);
    if (before < 0 || after < 0)
        return MIN(before, after);
    for (;;) {
        ssize_t size = read(before, chunks[0], CHUNK);

        if (size <= 0)
            return size < 0 ? -errno : 0;
        if (read(after, chunks[1], CHUNK) != size ||
            memcmp(chunks[0], chunks[1], (size_t)size) != 0)
            return 1;
    }
}

static void keep_only_files(struct stat *status)
{
    if (!S_ISREG(status->st_mode) && !S_ISLNK(status->st_mode))
        *status = (struct stat){ 0 };
}

static int compare_entry(struct walk *walk, char *path)
{
    struct change change = { .path = path };
    struct stat touched;
    int r = look_up(walk->layers->copy, path, &change.after);

    r = r ?: look_up(walk->layers->upper, path, &touched);
    if (r < 0 || (change.after.st_mode && !touched.st_mode))
        return r;
    r = look_up(walk->layers->original, path, &change.before);
    if (r < 0)
        return r;
    if (S_ISDIR(change.before.st_mode) || S_ISDIR(change.after.st_mode))
        g_queue_push_tail(&walk->folders, g_strdup(path));
    keep_only_files(&change.before);
    keep_only_files(&change.after);
    r = differs(walk->layers, &change);
    if (r <= 0)
        return r;
    walk->path_bytes += strlen(path);
    if (walk->changes->len >= MAX_CHANGES || walk->path_bytes > MAX_PATH_BYTES)
        return -E2BIG;
    change.path = g_strdup(path);
    g_ptr_array_add(walk->changes, g_memdup2(&change, sizeof(change)));
    return 0;
}

static int compare_folder(struct walk *walk, const char *folder, struct failure *failure)
{
    g_autoptr(GHashTable) paths = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    const char *place = folder;
    GHashTableIter each;
    void *path;
    int r = add_names(walk->layers->original, folder, paths);

    r = r ?: add_names(walk->layers->copy, folder, paths);
    for (g_hash_table_iter_init(&each, paths);
         r == 0 && g_hash_table_iter_next(&each, &path, NULL);) {
        place = path;
        r = compare_entry(walk, path);
    }
    if (r == -E2BIG)
        return refuse(failure, 413, "too_many_changes",
                      "too many files changed (at most %d): delete what was built, or pack the "
                      "folder with exec",
                      MAX_CHANGES);
    if (r < 0)
        return refuse(failure, 409, "unreadable",
                      "cannot compare \"%.300s\" (%s): make it readable", place, strerror(-r));
    return 0;
}

static int by_path(const void *one, const void *other)
{
    return strcmp((*(struct change *const *)one)->path, (*(struct change *const *)other)->path);
}

int compare_layers(const struct layers *layers, GPtrArray **changes, struct failure *failure)
{
    g_autoptr(GPtrArray) found = g_ptr_array_new_with_free_func(change_free);
    struct walk walk = { layers, G_QUEUE_INIT, found };
    int r = compare_folder(&walk, "", failure);

    while (r == 0 && !g_queue_is_empty(&walk.folders)) {
        g_autofree char *folder = g_queue_pop_head(&walk.folders);

        r = compare_folder(&walk, folder, failure);
    }
    g_queue_clear_full(&walk.folders, g_free);
    if (r < 0)
        return r;
    g_ptr_array_sort(found, by_path);
    *changes = g_steal_pointer(&found);
    return 0;
}
