#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/mman.h>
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

static int open_bytes(const char *bytes, size_t size)
{
    AUTO_CLOSE int fd = memfd_create("content", MFD_CLOEXEC);
    int r = fd < 0 ? -errno : io_write_all(fd, bytes, size);

    if (r < 0)
        return r;
    return lseek(fd, 0, SEEK_SET) < 0 ? -errno : take_fd(&fd);
}

int content_open(int layer, const char *path, const struct stat *status)
{
    char target[PATH_MAX];
    struct stat now;

    if (status->st_mode == 0)
        return open_bytes("", 0);

    AUTO_CLOSE int fd =
        content_open_path(layer, path, S_ISLNK(status->st_mode) ? O_PATH : O_RDONLY | O_NONBLOCK);
    if (fd < 0)
        return fd;
    if (!S_ISLNK(status->st_mode))
        return fstat(fd, &now) == 0 && S_ISREG(now.st_mode) ? take_fd(&fd) : -ESTALE;

    ssize_t size = readlinkat(fd, "", target, sizeof(target));
    return size < 0 ? -errno : open_bytes(target, (size_t)size);
}
