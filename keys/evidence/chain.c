#include "keys/evidence/chain.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "common/io.h"
#include "keys/evidence/tar.h"

enum {
    NUMBER_DIGITS = 8
};

char *chain_link(const char *previous, const char *digest)
{
    g_autofree char *both = g_strconcat(previous, digest, NULL);

    return g_compute_checksum_for_string(G_CHECKSUM_SHA256, both, -1);
}

int64_t chain_parse_name(const char *name, const char **link)
{
    if (strspn(name, "0123456789") != NUMBER_DIGITS || name[NUMBER_DIGITS] != '-')
        return 0;

    const char *hash = name + NUMBER_DIGITS + 1;
    if (strspn(hash, "0123456789abcdef") != CHAIN_HASH_LENGTH ||
        strcmp(hash + CHAIN_HASH_LENGTH, ".age") != 0)
        return 0;
    *link = hash;
    return g_ascii_strtoll(name, NULL, 10);
}

/* Writes over the trailer, and ends with a new one. */
static int append_member(struct chain *chain, const char *name, const void *data, size_t size)
{
    struct tar *tar = tar_new();

    tar_add(tar, name, data, size);

    g_autoptr(GBytes) archive = tar_finish(tar);
    if (!archive)
        return -EINVAL;
    if (lseek(chain->fd, chain->end, SEEK_SET) < 0)
        return -errno;

    int r = io_write_all(chain->fd, g_bytes_get_data(archive, NULL), g_bytes_get_size(archive));
    if (r < 0)
        return r;
    if (fdatasync(chain->fd) < 0)
        return -errno;
    chain->end += (off_t)g_bytes_get_size(archive) - TAR_TRAILER;
    return 0;
}

static int append_json(struct chain *chain, const char *name, const json_t *json, char **digest)
{
    g_autofree char *text = json_dumps(json, JSON_COMPACT);
    g_autofree char *line = g_strconcat(text, "\n", NULL);

    if (digest)
        *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, line, -1);
    return append_member(chain, name, line, strlen(line));
}

int chain_begin(struct chain *chain, int fd, const char *id)
{
    json_auto_t *header = json_pack("{s:s, s:i, s:s}", "format", "mayfly-record", "version",
                                    CHAIN_VERSION, "session", id);
    g_autofree char *digest = NULL;

    *chain = (struct chain){ .fd = fd };
    int r = append_json(chain, CHAIN_HEADER, header, &digest);
    g_strlcpy(chain->head, digest, sizeof(chain->head));
    return r;
}

int chain_append_segment(struct chain *chain, GBytes *sealed)
{
    g_autofree char *digest = g_compute_checksum_for_bytes(G_CHECKSUM_SHA256, sealed);
    g_autofree char *link = chain_link(chain->head, digest);
    g_autofree char *name =
        g_strdup_printf("%0*" G_GINT64_FORMAT "-%s.age", NUMBER_DIGITS, chain->segments + 1, link);
    int r = append_member(chain, name, g_bytes_get_data(sealed, NULL), g_bytes_get_size(sealed));

    if (r < 0)
        return r;
    chain->segments++;
    g_strlcpy(chain->head, link, sizeof(chain->head));
    return 0;
}

struct recovery {
    struct chain *chain;
    char previous[CHAIN_HASH_LENGTH + 1];
};

/* Advances to the last segment that fits its link. Damage before that is left for `mayfly verify`
 * to name, since cutting there would destroy good segments. */
static int follow_chain(const struct tar_member *member, void *user)
{
    struct recovery *recovery = user;
    g_autofree char *digest = g_compute_checksum_for_bytes(G_CHECKSUM_SHA256, member->content);
    g_autofree char *expected = chain_link(recovery->previous, digest);
    const char *link = digest;
    int64_t number = chain_parse_name(member->name, &link);

    if (number == 0 && strcmp(member->name, CHAIN_HEADER) != 0)
        return 1;
    g_strlcpy(recovery->previous, link, sizeof(recovery->previous));
    if (number == 0 || strcmp(recovery->previous, expected) == 0) {
        recovery->chain->segments = number;
        recovery->chain->end = member->end;
        g_strlcpy(recovery->chain->head, link, sizeof(recovery->chain->head));
    }
    return 0;
}

/* Leaves the file a whole archive that ends at `end`. Growing a file fills it with zeros. */
static int cut(int fd, off_t end)
{
    return ftruncate(fd, end) < 0 || ftruncate(fd, end + TAR_TRAILER) < 0 ? -errno : 0;
}

int chain_recover(struct chain *chain, int fd, const char *id)
{
    *chain = (struct chain){ .fd = fd };

    int r = tar_walk_fd(fd, CHAIN_MAX_MEMBER, follow_chain, &(struct recovery){ chain });
    if (r < 0 && r != -EBADMSG)
        return r;
    r = cut(fd, chain->end);
    return r == 0 && chain->end == 0 ? chain_begin(chain, fd, id) : r;
}

int chain_append_receipt(int fd, const json_t *receipt)
{
    struct chain chain = { .fd = fd };
    int r = tar_find_end(fd, CHAIN_RECEIPT, &chain.end);

    r = r ?: cut(fd, chain.end);
    return r ?: append_json(&chain, CHAIN_RECEIPT, receipt, NULL);
}
