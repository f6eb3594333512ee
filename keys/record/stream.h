/* A run of bytes that only grows: whole blocks are sealed in the store, the rest is in memory. */
#pragma once

#include <glib.h>

#include "keys/store.h"

struct stream {
    struct store *store;
    GArray *blocks;
    GByteArray *tail;
};

void stream_init(struct stream *stream, struct store *store);

/* Wipes what is in memory. The blocks go with the store. */
void stream_clear(struct stream *stream);

uint64_t stream_size(const struct stream *stream);

/* An error means that the store took nothing. The bytes are then held in memory, not lost. */
int stream_append(struct stream *stream, GBytes *bytes);

/* Adds the bytes at `offset`, which must lie within the stream, to `out`. */
int stream_read(const struct stream *stream, uint64_t offset, size_t size, GByteArray *out);
