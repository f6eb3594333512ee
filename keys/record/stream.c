#include "keys/record/stream.h"

#include <string.h>

enum {
    RUN = 16 /* blocks at a time */
};

void stream_init(struct stream *stream, struct store *store)
{
    *stream =
        (struct stream){ store, g_array_new(FALSE, FALSE, sizeof(block_id)), g_byte_array_new() };
}

void stream_clear(struct stream *stream)
{
    if (stream->tail && stream->tail->len > 0)
        explicit_bzero(stream->tail->data, stream->tail->len);
    g_clear_pointer(&stream->tail, g_byte_array_unref);
    g_clear_pointer(&stream->blocks, g_array_unref);
}

static uint64_t sealed_size(const struct stream *stream)
{
    return (uint64_t)stream->blocks->len * STORE_BLOCK_SIZE;
}

uint64_t stream_size(const struct stream *stream)
{
    return sealed_size(stream) + stream->tail->len;
}

int stream_append(struct stream *stream, GBytes *bytes)
{
    GByteArray *tail = stream->tail;
    size_t done = 0;
    int r = 0;

    g_byte_array_append(tail, g_bytes_get_data(bytes, NULL), (guint)g_bytes_get_size(bytes));
    while (r == 0 && tail->len - done >= STORE_BLOCK_SIZE) {
        block_id ids[RUN] = { 0 };
        size_t count = MIN((tail->len - done) / STORE_BLOCK_SIZE, RUN);

        r = store_write(stream->store, ids, count, tail->data + done);
        if (r == 0) {
            g_array_append_vals(stream->blocks, ids, (guint)count);
            done += count * STORE_BLOCK_SIZE;
        }
    }
    if (done > 0)
        g_byte_array_remove_range(tail, 0, (guint)done);
    return r;
}

int stream_read(const struct stream *stream, uint64_t offset, size_t size, GByteArray *out)
{
    uint64_t end = offset + size;
    uint64_t sealed_end = MIN(end, sealed_size(stream));
    g_autofree uint8_t *run = g_malloc((size_t)RUN * STORE_BLOCK_SIZE);

    while (offset < sealed_end) {
        uint64_t first = offset / STORE_BLOCK_SIZE;
        size_t skip = offset % STORE_BLOCK_SIZE;
        size_t part = MIN(sealed_end - offset, (size_t)RUN * STORE_BLOCK_SIZE - skip);
        int r = store_read(stream->store, &g_array_index(stream->blocks, block_id, first),
                           (skip + part + STORE_BLOCK_SIZE - 1) / STORE_BLOCK_SIZE, run);

        if (r < 0)
            return r;
        g_byte_array_append(out, run + skip, (guint)part);
        offset += part;
    }
    if (offset < end)
        g_byte_array_append(out, stream->tail->data + (offset - sealed_size(stream)),
                            (guint)(end - offset));
    return 0;
}
