#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/syscall.h>

#include "common/io.h"
#include "guest-agent/diff/diff.h"

int content_open_path(int layer, const char *path, int flags)
{
    struct open_how how = { .flags = (unsigned)flags | O_NOFOLLOW | O_CLOEXEC,
                            .resolve = RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS };
    int fd = (int)syscall(SYS_openat2, layer, *path ? path : ".", &how, sizeof(how));

    return fd < 0 ? -errno : fd;
}

int content_open(int layer, const char *path, const struct stat *status)
{
    char target[PATH_MAX];
    struct stat now;

    if (status->st_mode == 0)
        return io_memory_file("", 0);

    AUTO_CLOSE int fd =
        content_open_path(layer, path, S_ISLNK(status->st_mode) ? O_PATH : O_RDONLY | O_NONBLOCK);
    if (fd < 0)
        return fd;
    if (!S_ISLNK(status->st_mode))
        return fstat(fd, &now) == 0 && S_ISREG(now.st_mode) ? take_fd(&fd) : -ESTALE;

    ssize_t size = readlinkat(fd, "", target, sizeof(target));
    return size < 0 ? -errno : io_memory_file(target, (size_t)size);
}
