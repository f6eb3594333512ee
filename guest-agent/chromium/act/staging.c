#include "guest-agent/chromium/act/staging.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "common/io.h"
#include "guest-agent/chromium/events/downloads.h"
#include "guest-agent/desktop/task.h"

enum {
    CHUNK_SIZE = 1 << 20
};

static int copy_bytes(int from, int to)
{
    g_autofree char *chunk = g_malloc(CHUNK_SIZE);
    ssize_t got = 0;

    while ((got = read(from, chunk, CHUNK_SIZE)) > 0) {
        int r = task_is_over(TASK_FOREVER) ? -ECANCELED : io_write_all(to, chunk, (size_t)got);

        if (r < 0)
            return r;
        task_yield();
    }
    return got < 0 ? -errno : 0;
}

static int stage(const char *path, json_t *copies, struct failure *failure)
{
    const char *inside = g_str_has_prefix(path, GUEST_HOME "/") ? path + strlen(GUEST_HOME "/")
                         : g_str_has_prefix(path, "~/")         ? path + 2
                                                                : path;
    struct stat status;
    AUTO_CLOSE int from = downloads_open_in_home(inside, &status);
    char folder[] = GUEST_BROWSER_TMP "/upload-XXXXXX";

    if (from < 0)
        return refuse(failure, 404, "no_such_file",
                      "%.300s is no plain file in " GUEST_HOME ", or lies behind a link", path);
    if (!mkdtemp(folder))
        return fail_errno(failure, -errno, "cannot copy %.300s for the browser", path);

    g_autofree char *name = g_path_get_basename(inside);
    g_autofree char *copy = g_build_filename(folder, name, NULL);
    AUTO_CLOSE int to = open(copy, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    int r = to < 0 ? -errno : copy_bytes(from, to);

    if (r < 0) {
        unlink(copy);
        rmdir(folder);
        return fail_errno(failure, r, "cannot copy %.300s for the browser", path);
    }
    json_array_append_new(copies, json_string(copy));
    return 0;
}

json_t *staging_copy(const json_t *paths, struct failure *failure)
{
    json_auto_t *copies = json_array();

    for (size_t i = 0; i < json_array_size(paths); i++)
        if (stage(json_string_value(json_array_get(paths, i)), copies, failure) < 0)
            return NULL;
    return json_incref(copies);
}
