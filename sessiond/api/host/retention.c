#include "sessiond/api/host/retention.h"

#include <fcntl.h>
#include <glib.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#include "common/clock.h"
#include "common/fields.h"
#include "common/log.h"
#include "keys/evidence/kept.h"
#include "sessiond/api/host/host.h"
#include "sessiond/state/ending.h"

enum {
    HOUR_S = 3600,
    DAY_S = 24 * HOUR_S,
};

/* The sessions that have a file with this ending in that folder of the state directory. */
static GPtrArray *list_ids(const char *folder, const char *suffix)
{
    g_autofree char *path = g_build_filename(host.state_dir, folder, NULL);
    g_autoptr(GDir) names = g_dir_open(path, 0, NULL);
    GPtrArray *ids = g_ptr_array_new_with_free_func(g_free);

    for (const char *name; names && (name = g_dir_read_name(names));) {
        g_autofree char *id = g_strndup(name, strcspn(name, "."));

        if (session_id_is_valid(id) && g_str_equal(name + strlen(id), suffix))
            g_ptr_array_add(ids, g_steal_pointer(&id));
    }
    return ids;
}

static bool belongs_to(const char *id, const char *launcher)
{
    json_auto_t *ending = ending_read(host.state_fd, id);

    return g_strcmp0(get_text(ending, "launcher"), launcher) == 0;
}

int64_t retention_kept_bytes(const char *launcher, const json_t *except)
{
    g_autoptr(GPtrArray) ids = list_ids(KEPT_FOLDER, ".tar");
    int64_t bytes = 0;

    for (guint i = 0; i < ids->len; i++) {
        g_autofree char *path = kept_path(ids->pdata[i]);
        struct stat status;

        if (!json_object_get(except, ids->pdata[i]) && belongs_to(ids->pdata[i], launcher) &&
            fstatat(host.state_fd, path, &status, 0) == 0)
            bytes += status.st_size;
    }
    return bytes;
}

static void add(json_t *counts, const char *name, int64_t amount)
{
    json_object_set_new(counts, name, json_integer(get_int(counts, name) + amount));
}

/* False if the file is there to stay. */
static bool prune_file(const char *path, bool dry_run, const char *kind, json_t *counts)
{
    struct stat status;

    if (fstatat(host.state_fd, path, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
        (!dry_run && unlinkat(host.state_fd, path, 0) < 0)) {
        int error = errno;

        if (error != ENOENT)
            log_errno(-error, "cannot prune %s", path);
        return error == ENOENT;
    }
    add(counts, kind, 1);
    add(counts, "bytes", status.st_size);
    return true;
}

json_t *retention_prune(const struct pruning *pruning)
{
    g_autoptr(GPtrArray) ids = list_ids(ENDING_FOLDER, ".json");
    json_t *counts = json_pack("{s:i, s:i, s:i}", "records", 0, "receipts", 0, "bytes", 0);
    int64_t latest_s = clock_wall_ms() / 1000 - pruning->older_than_s;

    for (guint i = 0; i < ids->len; i++) {
        const char *id = ids->pdata[i];
        g_autofree char *receipt = ending_path(id);
        g_autofree char *record = kept_path(id);
        struct stat status;

        /* A session with an entry is still ending, and without its receipt would pass for crashed.
         */
        if (fstatat(host.state_fd, receipt, &status, 0) < 0 || status.st_mtime > latest_s ||
            entry_exists(host.state_fd, id) ||
            (pruning->launcher && !belongs_to(id, pruning->launcher)))
            continue;
        /* The receipt says whose the record is, so it goes last. */
        if (prune_file(record, pruning->dry_run, "records", counts) && pruning->receipts)
            prune_file(receipt, pruning->dry_run, "receipts", counts);
    }
    if (!pruning->dry_run && get_int(counts, "records") + get_int(counts, "receipts") > 0)
        log_info("pruned %" PRId64 " kept records and %" PRId64 " receipts",
                 get_int(counts, "records"), get_int(counts, "receipts"));
    return counts;
}

static void prune_past(int days, bool receipts)
{
    if (days > 0)
        json_decref(retention_prune(&(struct pruning){ (int64_t)days * DAY_S, NULL, receipts }));
}

static void *prune_hourly(void *unused)
{
    for (;;) {
        prune_past(host.retain_days, true);
        prune_past(host.retain_record_days, false);
        sleep(HOUR_S);
    }
    return NULL;
}

void retention_start(void)
{
    if (host.retain_days > 0 || host.retain_record_days > 0)
        g_thread_unref(g_thread_new("retention", prune_hourly, NULL));
}
