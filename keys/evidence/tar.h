/* The little of tar that kept records need, on libarchive. Folders are passed over. */
#pragma once

#include <glib.h>
#include <sys/types.h>

enum {
    TAR_BLOCK = 512,
    TAR_TRAILER = 2 * TAR_BLOCK,
};

/* An archive that is built in memory. */
struct tar;

struct tar *tar_new(void);
void tar_add(struct tar *tar, const char *name, const void *data, size_t size);
/* Frees `tar`. The bytes end with the trailer. NULL if a member could not be added. */
GBytes *tar_finish(struct tar *tar);

struct tar_member {
    const char *name;
    GBytes *content; /* lent */
    off_t end;       /* where the next member begins */
};

/* Returns 0 to go on, or a value that the walk then returns. */
typedef int tar_visitor(const struct tar_member *member, void *user);

/* Visits each whole member, from the start. -EBADMSG where the archive is cut or damaged, and
 * -EFBIG at a member above `limit` bytes. */
int tar_walk_fd(int fd, size_t limit, tar_visitor *visit, void *user);
int tar_walk_bytes(GBytes *bytes, tar_visitor *visit, void *user);

/* Where the member `stop` begins, or else where the last whole member ends. Reads only headers. */
int tar_find_end(int fd, const char *stop, off_t *end);
