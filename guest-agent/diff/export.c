#include <archive.h>
#include <archive_entry.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>

#include "common/fields.h"
#include "common/io.h"
#include "common/process.h"
#include "guest-agent/diff/diff.h"

enum {
    CHUNK = 65536
};

static unsigned git_mode(const struct stat *status)
{
    if (S_ISLNK(status->st_mode))
        return S_IFLNK;
    return S_IFREG | (status->st_mode & S_IXUSR ? 0755 : 0644);
}

/* In the quoted form that git and patch both read, if it needs it. */
static char *label(const char *side, const char *path)
{
    g_autofree char *escaped = g_strescape(path, NULL);
    const char *quote = strpbrk(escaped, "\\ ") ? "\"" : "";

    return g_strconcat(quote, side, escaped, quote, NULL);
}

static int write_hunks(int before, int after, const char *old, const char *new, int out)
{
    const char *const *argv = NAMES("/usr/bin/diff", "--unified", "--label", old, "--label", new,
                                    "/dev/fd/3", "/dev/fd/4");
    pid_t pid = 0;
    int status = 0;
    int r = process_spawn(&(struct spawn){ argv, NULL, { -1, out, -1, before, after }, 5 }, &pid);

    if (r < 0)
        return r;
    /* 1 says that they differ. */
    return waitpid(pid, &status, 0) < 0 || !WIFEXITED(status) || WEXITSTATUS(status) > 1 ? -EIO : 0;
}

static int write_change(const struct layers *layers, const struct change *change, int out)
{
    g_autofree char *old = label("a/", change->path);
    g_autofree char *new = label("b/", change->path);
    AUTO_CLOSE int before = content_open(layers->original, change->path, &change->before);
    AUTO_CLOSE int after = content_open(layers->copy, change->path, &change->after);

    if (before < 0 || after < 0)
        return MIN(before, after);
    dprintf(out, "diff --git %s %s\n", old, new);
    /* Without an index line, patch takes the deletion of an empty file for a reversed patch. The
     * hash is git's for no bytes. */
    if (!change->before.st_mode)
        dprintf(out, "new file mode %o\n", git_mode(&change->after));
    else if (!change->after.st_mode)
        dprintf(out, "deleted file mode %o\n%s", git_mode(&change->before),
                change->before.st_size ? "" : "index e69de29..0000000\n");
    else if (git_mode(&change->before) != git_mode(&change->after))
        dprintf(out, "old mode %o\nnew mode %o\n", git_mode(&change->before),
                git_mode(&change->after));
    if (binary_is(before) || binary_is(after))
        return binary_write(change, before, after, out);
    return write_hunks(before, after, change->before.st_mode ? old : "/dev/null",
                       change->after.st_mode ? new : "/dev/null", out);
}

static bool is_git_internal(const char *path)
{
    g_autofree char *lower = g_ascii_strdown(path, -1);
    g_auto(GStrv) parts = g_strsplit(lower, "/", -1);

    return g_strv_contains((const char *const *)parts, ".git");
}

int export_patch(const struct layers *layers, const GPtrArray *changes, int out)
{
    int r = 0;

    for (guint i = 0; r == 0 && i < changes->len; i++) {
        const struct change *change = changes->pdata[i];

        /* git refuses a patch that reaches in there, and patch would plant a hook. */
        if (is_git_internal(change->path))
            continue;
        if (change->before.st_mode && change->after.st_mode &&
            (S_ISLNK(change->before.st_mode) || S_ISLNK(change->after.st_mode))) {
            r = write_change(layers, &(struct change){ change->path, .before = change->before },
                             out);
            r = r
                    ?: write_change(layers,
                                    &(struct change){ change->path, .after = change->after }, out);
        } else {
            r = write_change(layers, change, out);
        }
    }
    /* The answer has gone, so a broken hunk is the way to stop whoever applies this. */
    if (r < 0)
        dprintf(out, "\n--- a/incomplete\n+++ b/incomplete\n@@ -1 +1 @@\n%s\n", strerror(-r));
    return r;
}

static int pack_header(struct archive *tar, const struct change *change, const char *target)
{
    struct archive_entry *entry = archive_entry_new();

    archive_entry_set_pathname(entry, change->path);
    archive_entry_set_mode(entry, git_mode(&change->after) | (target ? ACCESSPERMS : 0));
    archive_entry_set_mtime(entry, CLAMP(change->after.st_mtime, 0, UINT32_MAX), 0);
    archive_entry_set_symlink(entry, target);
    archive_entry_set_size(entry, target ? 0 : change->after.st_size);

    int r = archive_write_header(tar, entry) < ARCHIVE_WARN ? -EIO : 0;
    archive_entry_free(entry);
    return r;
}

static int pack_change(struct archive *tar, int layer, const struct change *change)
{
    static char chunk[CHUNK];
    AUTO_CLOSE int fd = content_open(layer, change->path, &change->after);

    if (fd < 0)
        return fd;
    if (S_ISLNK(change->after.st_mode)) {
        g_autoptr(GBytes) target = NULL;

        return io_read_all(fd, PATH_MAX, &target)
                   ?: pack_header(tar, change, g_bytes_get_data(target, NULL));
    }

    int r = pack_header(tar, change, NULL);
    for (off_t left = change->after.st_size, size; r == 0 && left > 0; left -= size) {
        size = read(fd, chunk, (size_t)MIN(left, CHUNK));
        if (size <= 0 || archive_write_data(tar, chunk, (size_t)size) != size)
            r = -EIO;
    }
    return r;
}

int export_tar(const struct layers *layers, const GPtrArray *changes, int out)
{
    struct archive *tar = archive_write_new();
    /* GNU's format keeps a name's bytes, whatever their encoding. Unblocked, so that all before a
     * failure has been written. */
    int r = archive_write_set_format_gnutar(tar) || archive_write_set_bytes_per_block(tar, 0) ||
                    archive_write_open_fd(tar, out)
                ? -EIO
                : 0;

    for (guint i = 0; r == 0 && i < changes->len; i++) {
        const struct change *change = changes->pdata[i];

        if (change->after.st_mode)
            r = pack_change(tar, layers->copy, change);
    }
    /* tar takes a missing end for a whole archive, but not a block that is no header. */
    if (r < 0) {
        archive_write_fail(tar);
        dprintf(out, "the archive is incomplete: %-600s", strerror(-r));
    }
    archive_write_free(tar);
    return r;
}
