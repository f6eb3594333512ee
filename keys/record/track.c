#include "keys/record/track.h"

#include <string.h>

enum {
    RUN = 16 /* blocks at a time */
};

void track_init(struct track *track, struct store *store)
{
    *track =
        (struct track){ store, g_array_new(FALSE, FALSE, sizeof(block_id)), g_byte_array_new() };
}

void track_clear(struct track *track)
{
    if (track->tail && track->tail->len > 0)
        explicit_bzero(track->tail->data, track->tail->len);
    g_clear_pointer(&track->tail, g_byte_array_unref);
    g_clear_pointer(&track->blocks, g_array_unref);
}

static uint64_t sealed_size(const struct track *track)
{
    return (uint64_t)track->blocks->len * STORE_BLOCK_SIZE;
}

uint64_t track_size(const struct track *track)
{
    return sealed_size(track) + track->tail->len;
}

int track_append(struct track *track, GBytes *bytes)
{
    GByteArray *tail = track->tail;
    size_t done = 0;
    int r = 0;

    g_byte_array_append(tail, g_bytes_get_data(bytes, NULL), (guint)g_bytes_get_size(bytes));
    while (r == 0 && tail->len - done >= STORE_BLOCK_SIZE) {
        block_id ids[RUN] = { 0 };
        size_t count = MIN((tail->len - done) / STORE_BLOCK_SIZE, RUN);

        r = store_write(track->store, ids, count, tail->data + done);
        if (r == 0) {
            g_array_append_vals(track->blocks, ids, (guint)count);
            done += count * STORE_BLOCK_SIZE;
        }
    }
    if (done > 0)
        g_byte_array_remove_range(tail, 0, (guint)done);
    return r;
}

int track_read(const struct track *track, uint64_t offset, size_t size, GByteArray *out)
{
    uint64_t end = offset + size;
    uint64_t sealed_end = MIN(end, sealed_size(track));
    g_autofree uint8_t *run = g_malloc((size_t)RUN * STORE_BLOCK_SIZE);

    while (offset < sealed_end) {
        uint64_t first = offset / STORE_BLOCK_SIZE;
        size_t skip = offset % STORE_BLOCK_SIZE;
        size_t part = MIN(sealed_end - offset, (size_t)RUN * STORE_BLOCK_SIZE - skip);
        int r = store_read(track->store, &g_array_index(track->blocks, block_id, first),
                           (skip + part + STORE_BLOCK_SIZE - 1) / STORE_BLOCK_SIZE, run);

        if (r < 0)
            return r;
        g_byte_array_append(out, run + skip, (guint)part);
        offset += part;
    }
    if (offset < end)
        g_byte_array_append(out, track->tail->data + (offset - sealed_size(track)),
                            (guint)(end - offset));
    return 0;
}
