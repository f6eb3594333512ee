#include "common/protocol/image/frame.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "common/scope.h"

static int map(int fd, int protection, struct image shape, struct image *frame)
{
    shape.pixels = mmap(NULL, image_bytes(shape), protection, MAP_SHARED, fd, 0);
    if (shape.pixels == MAP_FAILED)
        return -errno;
    *frame = shape;
    return 0;
}

int frame_create(int width, int height, struct image *frame)
{
    struct image shape = { NULL, width, height, width };
    AUTO_CLOSE int fd = memfd_create("frame", MFD_CLOEXEC | MFD_ALLOW_SEALING);

    if (fd < 0 || ftruncate(fd, (off_t)image_bytes(shape)) < 0 ||
        fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) < 0)
        return -errno;

    int r = map(fd, PROT_READ | PROT_WRITE, shape, frame);
    return r < 0 ? r : take_fd(&fd);
}

int frame_map(int fd, int width, int height, struct image *frame)
{
    struct image shape = { NULL, width, height, width };
    int seals = fcntl(fd, F_GET_SEALS);
    struct statfs system;
    struct stat status;

    /* Reading raises SIGBUS past the end of a file that shrank, and in a hole of huge pages. */
    if (seals < 0 || !(seals & F_SEAL_SHRINK) || fstatfs(fd, &system) < 0 ||
        system.f_type != TMPFS_MAGIC || fstat(fd, &status) < 0 ||
        status.st_size != (off_t)image_bytes(shape))
        return -EBADF;
    return map(fd, PROT_READ, shape, frame);
}
