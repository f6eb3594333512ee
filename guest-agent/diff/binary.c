/* git's patch of a binary file: both blobs' hashes, and the new bytes deflated, in base 85. */
#include <errno.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

#include "common/io.h"
#include "guest-agent/diff/diff.h"

enum {
    LINE_BYTES = 52,
    CHUNK = 1024 * LINE_BYTES,
    HASH_DIGITS = 40,
};

static unsigned char chunk[CHUNK];

bool binary_is(int fd)
{
    ssize_t size;

    for (off_t at = 0; (size = pread(fd, chunk, CHUNK, at)) > 0; at += size)
        if (memchr(chunk, '\0', (size_t)size))
            return true;
    return false;
}

static char *blob_hash(int fd, const struct stat *status)
{
    g_autoptr(GChecksum) hash = g_checksum_new(G_CHECKSUM_SHA1);
    g_autofree char *header = g_strdup_printf("blob %jd", (intmax_t)status->st_size);
    ssize_t size;

    if (!status->st_mode)
        return g_strnfill(HASH_DIGITS, '0');
    g_checksum_update(hash, (const guchar *)header, (gssize)strlen(header) + 1);
    for (off_t at = 0; (size = pread(fd, chunk, CHUNK, at)) > 0; at += size)
        g_checksum_update(hash, chunk, size);
    return g_strdup(g_checksum_get_string(hash));
}

/* A line begins with a letter for its count of bytes, and has five digits for every four. */
static int write_lines(const unsigned char *bytes, size_t size, int out)
{
    static const char digits[] = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
                                 "!#$%&()*+-;<=>?@^_`{|}~";
    g_autoptr(GString) text = g_string_new(NULL);

    for (size_t start = 0; start < size; start += LINE_BYTES) {
        size_t count = MIN(size - start, LINE_BYTES);

        g_string_append_c(text, digits[9 + count]);
        for (size_t at = start; at < start + count; at += 4) {
            uint32_t group = 0;
            char five[5];

            memcpy(&group, bytes + at, MIN(4, size - at));
            group = GUINT32_FROM_BE(group);
            for (int i = 4; i >= 0; i--, group /= 85)
                five[i] = digits[group % 85];
            g_string_append_len(text, five, sizeof(five));
        }
        g_string_append_c(text, '\n');
    }
    return io_write_all(out, text->str, text->len);
}

static int write_deflated(int fd, off_t size, int out)
{
    static unsigned char packed[CHUNK];
    z_stream stream = { 0 };
    int r = deflateInit(&stream, Z_DEFAULT_COMPRESSION) == Z_OK ? 0 : -ENOMEM;
    off_t at = 0;

    for (int state = Z_OK; r == 0 && state != Z_STREAM_END;) {
        if (stream.avail_in == 0 && at < size) {
            ssize_t got = pread(fd, chunk, (size_t)MIN(size - at, CHUNK), at);

            if (got <= 0) {
                r = -EIO;
                break;
            }
            stream.next_in = chunk;
            stream.avail_in = (uInt)got;
            at += got;
        }
        stream.next_out = packed;
        stream.avail_out = CHUNK;
        state = deflate(&stream, at < size ? Z_NO_FLUSH : Z_FINISH);
        r = state == Z_STREAM_ERROR ? -EIO : write_lines(packed, CHUNK - stream.avail_out, out);
    }
    deflateEnd(&stream);
    return r;
}

int binary_write(const struct change *change, int before, int after, int out)
{
    g_autofree char *old = blob_hash(before, &change->before);
    g_autofree char *new = blob_hash(after, &change->after);

    dprintf(out, "index %s..%s\nGIT binary patch\nliteral %jd\n", old, new,
            (intmax_t)change->after.st_size);
    return write_deflated(after, change->after.st_size, out) ?: io_write_all(out, "\n", 1);
}
