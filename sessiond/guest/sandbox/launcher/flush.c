/* syncfs leaves pages behind on FUSE, mapped ones above all, so each file is synced by name. */
#include <fcntl.h>
#include <fts.h>
#include <sys/stat.h>

#include "sessiond/guest/sandbox/launcher/launcher.h"

static int sync_file(const char *name)
{
    AUTO_CLOSE int fd = open(name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);

    return fd < 0 || fsync(fd) < 0 ? -errno : 0;
}

int flush_vault(const char *launcher_pid)
{
    g_autofree char *vault = g_strdup_printf("/proc/%s/root" STAGE_VAULT, launcher_pid);
    /* For the rights over files whose mode shuts their owner out. */
    int r = chdir(vault) < 0 ? -errno : identity_enter_namespace_of(launcher_pid);

    if (r < 0)
        return -r;

    FTS *walk = fts_open((char *[]){ ".", NULL }, FTS_PHYSICAL | FTS_XDEV, NULL);
    if (!walk)
        return errno;
    for (const FTSENT *entry; r == 0 && (entry = fts_read(walk));) {
        if (entry->fts_info == FTS_F)
            r = sync_file(entry->fts_accpath);
        else if (entry->fts_info == FTS_ERR || entry->fts_info == FTS_DNR ||
                 entry->fts_info == FTS_NS)
            r = -entry->fts_errno;
    }
    fts_close(walk);
    return -r;
}
