#include "keys/evidence/kept.h"

#include <fcntl.h>
#include <stdbool.h>
#include <string.h>
#include <sys/file.h>

#include "common/io.h"
#include "common/log.h"
#include "keys/evidence/tar.h"

enum {
    NUMBER_DIGITS = 8
};

char *kept_path(const char *id)
{
    return g_strdup_printf(KEPT_FOLDER "/%s.tar", id);
}

char *kept_link(const char *previous, const char *digest)
{
    g_autofree char *both = g_strconcat(previous, digest, NULL);

    return g_compute_checksum_for_string(G_CHECKSUM_SHA256, both, -1);
}

int64_t kept_parse_name(const char *name, const char **link)
{
    if (strspn(name, "0123456789") != NUMBER_DIGITS || name[NUMBER_DIGITS] != '-')
        return 0;

    const char *hash = name + NUMBER_DIGITS + 1;
    if (strspn(hash, "0123456789abcdef") != KEPT_HASH_LENGTH ||
        strcmp(hash + KEPT_HASH_LENGTH, ".age") != 0)
        return 0;
    *link = hash;
    return g_ascii_strtoll(name, NULL, 10);
}

/* Writes over the trailer, and ends with a new one. */
static int append_member(struct kept_writer *writer, const char *name, const void *data,
                         size_t size)
{
    struct tar *tar = tar_new();

    tar_add(tar, name, data, size);

    g_autoptr(GBytes) archive = tar_finish(tar);
    if (!archive)
        return -EINVAL;
    if (lseek(writer->fd, writer->end, SEEK_SET) < 0)
        return -errno;

    int r = io_write_all(writer->fd, g_bytes_get_data(archive, NULL), g_bytes_get_size(archive));
    if (r < 0)
        return r;
    if (fdatasync(writer->fd) < 0)
        return -errno;
    writer->end += (off_t)g_bytes_get_size(archive) - TAR_TRAILER;
    return 0;
}

static int append_json(struct kept_writer *writer, const char *name, const json_t *json,
                       char **digest)
{
    g_autofree char *text = json_dumps(json, JSON_COMPACT);
    g_autofree char *line = g_strconcat(text, "\n", NULL);

    if (digest)
        *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, line, -1);
    return append_member(writer, name, line, strlen(line));
}

int kept_begin(struct kept_writer *writer, int fd, const char *id)
{
    json_auto_t *header = json_pack("{s:s, s:i, s:s}", "format", "mayfly-record", "version",
                                    KEPT_VERSION, "session", id);
    g_autofree char *digest = NULL;

    *writer = (struct kept_writer){ .fd = fd };
    int r = append_json(writer, KEPT_HEADER, header, &digest);
    g_strlcpy(writer->head, digest, sizeof(writer->head));
    return r;
}

int kept_append_segment(struct kept_writer *writer, GBytes *sealed)
{
    g_autofree char *digest = g_compute_checksum_for_bytes(G_CHECKSUM_SHA256, sealed);
    g_autofree char *link = kept_link(writer->head, digest);
    g_autofree char *name =
        g_strdup_printf("%0*" G_GINT64_FORMAT "-%s.age", NUMBER_DIGITS, writer->segments + 1, link);
    int r = append_member(writer, name, g_bytes_get_data(sealed, NULL), g_bytes_get_size(sealed));

    if (r < 0)
        return r;
    writer->segments++;
    g_strlcpy(writer->head, link, sizeof(writer->head));
    return 0;
}

struct recovery {
    struct kept_writer *writer;
    char previous[KEPT_HASH_LENGTH + 1];
};

/* Advances to the last segment that fits its link. Damage before that is left for `mayfly verify`
 * to name, since cutting there would destroy good segments. */
static int follow_chain(const struct tar_member *member, void *user)
{
    struct recovery *recovery = user;
    g_autofree char *digest = g_compute_checksum_for_bytes(G_CHECKSUM_SHA256, member->content);
    g_autofree char *expected = kept_link(recovery->previous, digest);
    const char *link = digest;
    int64_t number = kept_parse_name(member->name, &link);

    if (number == 0 && strcmp(member->name, KEPT_HEADER) != 0)
        return 1;
    g_strlcpy(recovery->previous, link, sizeof(recovery->previous));
    if (number == 0 || strcmp(recovery->previous, expected) == 0) {
        recovery->writer->segments = number;
        recovery->writer->end = member->end;
        g_strlcpy(recovery->writer->head, link, sizeof(recovery->writer->head));
    }
    return 0;
}

/* Leaves the file a whole archive that ends at `end`. Growing a file fills it with zeros. */
static int cut(int fd, off_t end)
{
    return ftruncate(fd, end) < 0 || ftruncate(fd, end + TAR_TRAILER) < 0 ? -errno : 0;
}

static int open_record(int state_fd, const char *id)
{
    g_autofree char *path = kept_path(id);
    AUTO_CLOSE int fd = openat(state_fd, path, O_RDWR | O_CLOEXEC | O_NOFOLLOW);

    /* Waits for a sealer that is dying with its keeper. */
    return fd < 0 || TEMP_FAILURE_RETRY(flock(fd, LOCK_EX)) < 0 ? -errno : take_fd(&fd);
}

static int recover(struct kept_writer *writer, const char *id)
{
    int r = tar_walk_fd(writer->fd, KEPT_MAX_MEMBER, follow_chain, &(struct recovery){ writer });

    if (r < 0 && r != -EBADMSG)
        return r;
    r = cut(writer->fd, writer->end);
    return r == 0 && writer->end == 0 ? kept_begin(writer, writer->fd, id) : r;
}

json_t *kept_recover(int state_fd, const char *id)
{
    AUTO_CLOSE int fd = open_record(state_fd, id);
    struct kept_writer writer = { .fd = fd };
    int r = fd < 0 ? fd : recover(&writer, id);

    if (r < 0) {
        if (r != -ENOENT)
            log_errno(r, "session %s: cannot recover the kept record", id);
        return json_pack("{s:n}", "kept");
    }
    return json_pack("{s:{s:I, s:s, s:b}}", "kept", "segments", (json_int_t)writer.segments, "head",
                     writer.head, "complete", false);
}

int kept_append_receipt(int state_fd, const char *id, const json_t *receipt)
{
    AUTO_CLOSE int fd = open_record(state_fd, id);
    struct kept_writer writer = { .fd = fd };

    if (fd < 0)
        return fd == -ENOENT ? 0 : fd;

    int r = tar_find_end(fd, KEPT_RECEIPT, &writer.end);
    r = r ?: cut(fd, writer.end);
    return r ?: append_json(&writer, KEPT_RECEIPT, receipt, NULL);
}
