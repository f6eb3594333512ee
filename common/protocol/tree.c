#include "common/protocol/tree.h"

#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

/* A tree that forks as fast as we look must not hold its caller for ever. */
enum {
    MAX_PASSES = 50
};

struct process {
    pid_t pid;
    pid_t parent;
    char state;
};

static bool read_process(const char *name, struct process *process)
{
    g_autofree char *path = g_strdup_printf("/proc/%s/stat", name);
    g_autofree char *line = NULL;

    if (!g_ascii_isdigit(name[0]) || !g_file_get_contents(path, &line, NULL, NULL))
        return false;

    /* "PID (NAME) STATE PARENT", where the name may hold anything. */
    const char *rest = strrchr(line, ')');
    if (!rest || strlen(rest) < strlen(") S 1"))
        return false;
    process->pid = (pid_t)strtol(line, NULL, 10);
    process->state = rest[2];
    process->parent = (pid_t)strtol(rest + 4, NULL, 10);
    return true;
}

/* `root`, then its descendants, parents first. */
static GArray *list_family(pid_t root)
{
    g_autoptr(GDir) proc = g_dir_open("/proc", 0, NULL);
    g_autoptr(GArray) all = g_array_new(FALSE, FALSE, sizeof(struct process));
    GArray *family = g_array_new(FALSE, FALSE, sizeof(struct process));
    struct process process = { .pid = root };

    g_array_append_val(family, process);
    for (const char *name; proc && (name = g_dir_read_name(proc));)
        if (read_process(name, &process) && process.pid != root)
            g_array_append_val(all, process);
    for (guint i = 0; i < family->len; i++)
        for (guint j = 0; j < all->len; j++) {
            process = g_array_index(all, struct process, j);
            if (process.parent == g_array_index(family, struct process, i).pid)
                g_array_append_val(family, process);
        }
    return family;
}

GArray *tree_signal(pid_t root, int signal)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    GArray *signalled = g_array_new(FALSE, FALSE, sizeof(pid_t));
    bool found = true;

    for (int pass = 0; found && pass < MAX_PASSES; pass++) {
        g_autoptr(GArray) family = list_family(root);

        found = false;
        for (guint i = 1; i < family->len; i++) {
            const struct process *process = &g_array_index(family, struct process, i);

            if (!g_hash_table_add(seen, GINT_TO_POINTER(process->pid)))
                continue;
            found = true;
            if (kill(process->pid, signal) == 0 && process->state != 'T')
                g_array_append_val(signalled, process->pid);
        }
    }
    return signalled;
}

void tree_continue(GArray *stopped)
{
    if (!stopped)
        return;
    /* Children first, so that no shell sees its job stopped. */
    for (guint i = stopped->len; i > 0; i--)
        kill(g_array_index(stopped, pid_t, i - 1), SIGCONT);
    g_array_unref(stopped);
}
