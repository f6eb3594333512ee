/* Adds up a guest's memory, again and again, on a host that gives it no memory cgroup.
 *
 * It is a process of its own because a look at another's memory can wait for the vault. */
#include <fcntl.h>
#include <linux/magic.h>
#include <poll.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>

#include "sessiond/guest/sandbox/launch.h"
#include "sessiond/guest/sandbox/launcher/launcher.h"
#include "sessiond/machine/room.h"
#include "sessiond/machine/setting.h"

enum {
    FILL_KB_PER_MS = 4 << 10, /* about as fast as a few processors can fill memory */
    SHORTEST_WAIT_MS = 20,
    LONGEST_WAIT_MS = 1000,
    HOST_RESERVE_MB = 128,
    SYSV_RSS_COLUMN = 14,
};

struct tally {
    bool exact; /* counts a page that processes share once, which takes far longer */
    int64_t private_kb;
    int64_t mapped_kb;  /* shared memory, as processes have it mapped */
    int64_t objects_kb; /* the same, by what holds it even while nobody has it mapped */
    GHashTable *counted;
    GPtrArray *threads; /* one of each process */
};

static char *name_object(dev_t device, ino_t number)
{
    return g_strdup_printf("%ju %ju", (uintmax_t)device, (uintmax_t)number);
}

static bool is_counted(const struct tally *tally, dev_t device, ino_t number)
{
    g_autofree char *name = name_object(device, number);

    return g_hash_table_contains(tally->counted, name);
}

static bool is_new(struct tally *tally, dev_t device, ino_t number)
{
    return g_hash_table_add(tally->counted, name_object(device, number));
}

static int64_t read_kb(const char *text, const char *label)
{
    const char *found = strstr(text, label);

    return found ? g_ascii_strtoll(found + strlen(label), NULL, 10) : 0;
}

/* False if the thread has ended. */
static bool add_pages(struct tally *tally, const char *thread)
{
    g_autofree char *status = setting_read(thread, "status");
    g_autofree char *shares = tally->exact ? setting_read(thread, "smaps_rollup") : NULL;

    tally->private_kb += read_kb(status, "\nVmPTE:");
    if (shares && *shares) {
        tally->private_kb += read_kb(shares, "\nPss_Anon:") + read_kb(shares, "\nSwapPss:");
        tally->mapped_kb += read_kb(shares, "\nPss_Shmem:");
    } else {
        tally->private_kb += read_kb(status, "\nRssAnon:") + read_kb(status, "\nVmSwap:");
        tally->mapped_kb += read_kb(status, "\nRssShmem:");
    }
    return strstr(status, "\nRssAnon:");
}

static void add_memory_files(struct tally *tally, const char *thread)
{
    g_autofree char *folder = g_build_filename(thread, "fd", NULL);
    g_autoptr(GDir) descriptors = g_dir_open(folder, 0, NULL);

    for (const char *name; descriptors && (name = g_dir_read_name(descriptors));) {
        g_autofree char *path = g_build_filename(folder, name, NULL);
        g_autofree char *target = g_file_read_link(path, NULL);
        struct stat status;

        if (g_str_has_prefix(target ?: "", "/memfd:") && stat(path, &status) == 0 &&
            is_new(tally, status.st_dev, status.st_ino))
            tally->objects_kb += status.st_blocks / 2;
    }
}

static void add_dev_shm(struct tally *tally, const char *thread)
{
    g_autofree char *path = g_build_filename(thread, "root/dev/shm", NULL);
    struct stat status;
    struct statfs room;

    if (stat(path, &status) == 0 && statfs(path, &room) == 0 && room.f_type == TMPFS_MAGIC &&
        is_new(tally, status.st_dev, 0))
        tally->objects_kb += (int64_t)(room.f_blocks - room.f_bfree) * room.f_bsize / 1024;
}

/* The kernel lists the System V segments of the reader's own namespace. */
static void add_segments(struct tally *tally, const char *thread)
{
    g_autofree char *path = g_build_filename(thread, "ns/ipc", NULL);
    AUTO_CLOSE int namespace = open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;

    if (namespace < 0 || fstat(namespace, &status) < 0 ||
        !is_new(tally, status.st_dev, status.st_ino) || setns(namespace, CLONE_NEWIPC) < 0)
        return;

    g_autofree char *table = setting_read("/proc/sysvipc", "shm");
    for (char *line = strchr(table, '\n'); line; line = strchr(line, '\n')) {
        for (int column = 0; column < SYSV_RSS_COLUMN; column++)
            (void)g_ascii_strtoll(line, &line, 10);
        tally->objects_kb += g_ascii_strtoll(line, &line, 10) / 1024;
    }
}

/* Its threads share all of this, but the first may have ended before the others. */
static void add_process(struct tally *tally, const char *pid)
{
    g_autofree char *folder = g_build_filename(pid, "task", NULL);
    g_autoptr(GDir) threads = g_dir_open(folder, 0, NULL);

    for (const char *name; threads && (name = g_dir_read_name(threads));) {
        g_autofree char *thread = g_build_filename(folder, name, NULL);

        if (add_pages(tally, thread)) {
            add_memory_files(tally, thread);
            add_dev_shm(tally, thread);
            add_segments(tally, thread);
            g_ptr_array_add(tally->threads, g_steal_pointer(&thread));
            return;
        }
    }
}

/* `line` starts a mapping in smaps: its addresses, rights, offset, device, inode and path. */
static bool maps_counted_object(const struct tally *tally, const char *line)
{
    g_auto(GStrv) words = g_strsplit(line, " ", 6);
    char *rest;

    if (g_strv_length(words) < 6)
        return false;

    guint high = (guint)g_ascii_strtoull(words[3], &rest, 16);
    dev_t device = makedev(high, (guint)g_ascii_strtoull(rest + (*rest == ':'), NULL, 16));
    return g_str_has_prefix(g_strchug(words[5]), "/SYSV") || is_counted(tally, device, 0) ||
           is_counted(tally, device, g_ascii_strtoull(words[4], NULL, 10));
}

/* The part of a process's mapped memory that `objects_kb` has too. */
static int64_t counted_twice_kb(const struct tally *tally, const char *thread)
{
    g_autofree char *path = g_build_filename(thread, "smaps", NULL);
    FILE *mappings = fopen(path, "re");
    g_autofree char *line = NULL;
    size_t room = 0;
    bool counted = false;
    int64_t share_kb = 0;
    int64_t twice_kb = 0;

    if (!mappings)
        return 0;
    while (getline(&line, &room, mappings) > 0) {
        if (!g_ascii_isupper(*line))
            counted = maps_counted_object(tally, line);
        else if (g_str_has_prefix(line, "Pss:"))
            share_kb = read_kb(line, "Pss:");
        else if (counted && g_str_has_prefix(line, "Anonymous:"))
            twice_kb += MAX(0, share_kb - read_kb(line, "Anonymous:"));
    }
    (void)fclose(mappings);
    return twice_kb;
}

/* Unless `exact`, it may be too much. The working directory is the guest's /proc. */
static int64_t measure_kb(bool exact)
{
    g_autoptr(GHashTable) counted = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GDir) processes = g_dir_open(".", 0, NULL);
    g_autoptr(GPtrArray) threads = g_ptr_array_new_with_free_func(g_free);
    struct tally tally = { exact, .counted = counted, .threads = threads };

    for (const char *name; processes && (name = g_dir_read_name(processes));)
        if (g_ascii_isdigit(name[0]))
            add_process(&tally, name);
    for (guint i = 0; exact && i < threads->len; i++)
        tally.mapped_kb -= counted_twice_kb(&tally, threads->pdata[i]);
    return tally.private_kb + MAX(tally.mapped_kb, 0) + tally.objects_kb;
}

/* When the host is all but full, a guest that holds a quarter of it ends short of its limit. */
static int64_t allowance_kb(int64_t limit_mb, int64_t capacity_mb, int64_t used_kb)
{
    int64_t left_kb = (room_available_mb() - HOST_RESERVE_MB) * 1024;

    return MIN(limit_mb * 1024, MAX(capacity_mb * 1024 / 4, used_kb + left_kb));
}

int memory_watch(const char *launcher_pid, const char *init_pid, const char *limit_mb)
{
    g_autofree char *proc = g_strdup_printf("/proc/%s/root/proc", init_pid);
    int64_t capacity_mb = room_capacity_mb();

    if (identity_enter_namespace_of(launcher_pid) < 0 || chdir(proc) < 0)
        return EXIT_FAILURE;
    for (;;) {
        int64_t used_kb = measure_kb(false);
        int64_t most_kb = allowance_kb(g_ascii_strtoll(limit_mb, NULL, 10), capacity_mb, used_kb);

        if (used_kb > most_kb) {
            used_kb = measure_kb(true);
            most_kb = allowance_kb(g_ascii_strtoll(limit_mb, NULL, 10), capacity_mb, used_kb);
        }
        if (used_kb > most_kb)
            return LAUNCH_OUT_OF_MEMORY;
        /* Nothing tells of a process's growth. */
        poll(NULL, 0,
             (int)CLAMP((most_kb - used_kb) / FILL_KB_PER_MS, SHORTEST_WAIT_MS, LONGEST_WAIT_MS));
    }
}
