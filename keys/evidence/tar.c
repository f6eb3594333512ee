#include "keys/evidence/tar.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <stdbool.h>
#include <unistd.h>

typedef struct archive Archive;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Archive, archive_free)

struct tar {
    struct archive *archive;
    GByteArray *bytes;
    bool failed;
};

static la_ssize_t collect(struct archive *archive, void *user, const void *data, size_t size)
{
    g_byte_array_append(user, data, (guint)size);
    return (la_ssize_t)size;
}

struct tar *tar_new(void)
{
    struct tar *tar = g_new(struct tar, 1);

    *tar = (struct tar){ archive_write_new(), g_byte_array_new(), false };
    tar->failed = archive_write_set_format_ustar(tar->archive) != ARCHIVE_OK ||
                  archive_write_set_bytes_per_block(tar->archive, 0) != ARCHIVE_OK ||
                  archive_write_open(tar->archive, tar->bytes, NULL, collect, NULL) != ARCHIVE_OK;
    return tar;
}

void tar_add(struct tar *tar, const char *name, const void *data, size_t size)
{
    struct archive_entry *entry = archive_entry_new();

    archive_entry_set_pathname(entry, name);
    archive_entry_set_filetype(entry, AE_IFREG);
    archive_entry_set_perm(entry, 0600);
    archive_entry_set_size(entry, (la_int64_t)size);
    archive_entry_set_mtime(entry, time(NULL), 0);
    if (archive_write_header(tar->archive, entry) != ARCHIVE_OK ||
        (size > 0 && archive_write_data(tar->archive, data, size) != (la_ssize_t)size))
        tar->failed = true;
    archive_entry_free(entry);
}

GBytes *tar_finish(struct tar *tar)
{
    bool failed = archive_write_close(tar->archive) != ARCHIVE_OK || tar->failed;

    archive_free(tar->archive);
    g_autoptr(GBytes) bytes = g_byte_array_free_to_bytes(tar->bytes);
    g_free(tar);
    return failed ? NULL : g_steal_pointer(&bytes);
}

static int visit_member(struct archive *archive, struct archive_entry *entry, size_t limit,
                        tar_visitor *visit, void *user)
{
    la_int64_t size = archive_entry_size(entry);
    const char *name = archive_entry_pathname(entry) ?: "";

    if (size < 0 || (size_t)size > limit)
        return -EFBIG;

    void *data = g_malloc((size_t)size + 1);
    g_autoptr(GBytes) content = g_bytes_new_take(data, (size_t)size);
    if (archive_read_data(archive, data, (size_t)size) != size ||
        archive_read_data_skip(archive) != ARCHIVE_OK)
        return -EBADMSG;
    /* `tar -c .` writes this prefix. */
    if (g_str_has_prefix(name, "./"))
        name += 2;
    return visit(&(struct tar_member){ name, content, archive_filter_bytes(archive, 0) }, user);
}

static int walk(struct archive *archive, size_t limit, tar_visitor *visit, void *user)
{
    struct archive_entry *entry;
    int status;

    while ((status = archive_read_next_header(archive, &entry)) == ARCHIVE_OK) {
        if (archive_entry_filetype(entry) == AE_IFDIR)
            continue;

        /* A link has no content, so it fails any check on a member of its name. */
        int r = visit_member(archive, entry, limit, visit, user);
        if (r != 0)
            return r;
    }
    return status == ARCHIVE_EOF ? 0 : -EBADMSG;
}

int tar_walk_fd(int fd, size_t limit, tar_visitor *visit, void *user)
{
    g_autoptr(Archive) archive = archive_read_new();

    if (lseek(fd, 0, SEEK_SET) < 0)
        return -errno;
    archive_read_support_format_tar(archive);
    if (archive_read_open_fd(archive, fd, 1 << 16) != ARCHIVE_OK)
        return -EBADMSG;
    return walk(archive, limit, visit, user);
}

int tar_walk_bytes(GBytes *bytes, tar_visitor *visit, void *user)
{
    g_autoptr(Archive) archive = archive_read_new();
    size_t size;
    const void *data = g_bytes_get_data(bytes, &size);

    archive_read_support_format_tar(archive);
    if (archive_read_open_memory(archive, data, size) != ARCHIVE_OK)
        return -EBADMSG;
    return walk(archive, size, visit, user);
}

int tar_find_end(int fd, const char *stop, off_t *end)
{
    g_autoptr(Archive) archive = archive_read_new();
    off_t size = lseek(fd, 0, SEEK_END);
    struct archive_entry *entry;

    if (size < 0 || lseek(fd, 0, SEEK_SET) < 0)
        return -errno;
    archive_read_support_format_tar(archive);
    if (archive_read_open_fd(archive, fd, TAR_BLOCK) != ARCHIVE_OK)
        return -EBADMSG;
    *end = 0;
    while (archive_read_next_header(archive, &entry) == ARCHIVE_OK &&
           g_strcmp0(archive_entry_pathname(entry), stop) != 0 &&
           archive_read_data_skip(archive) == ARCHIVE_OK &&
           archive_filter_bytes(archive, 0) <= size)
        *end = archive_filter_bytes(archive, 0);
    return 0;
}
