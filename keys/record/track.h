/* A run of bytes that only grows: whole blocks are sealed in the store, the rest is in memory. */
#pragma once

#include <glib.h>

#include "keys/store.h"

struct track {
    struct store *store;
    GArray *blocks;
    GByteArray *tail;
};

void track_init(struct track *track, struct store *store);

/* Wipes what is in memory. The blocks go with the store. */
void track_clear(struct track *track);

uint64_t track_size(const struct track *track);

/* An error means that the store took nothing. The bytes are then held in memory, not lost. */
int track_append(struct track *track, GBytes *bytes);

/* Adds the bytes at `offset`, which must lie within the track, to `out`. */
int track_read(const struct track *track, uint64_t offset, size_t size, GByteArray *out);
