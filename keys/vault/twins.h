/* Finds blocks with the same contents, so that checkpoints which arrive one by one from another
 * vault share their blocks again. */
#pragma once

#include "keys/store.h"

struct twins;

struct twins *twins_new(struct store *store);

/* Takes NULL. */
void twins_free(struct twins *twins);

/* `id` holds `data`, of at most one block, and a reference that the caller gives up. Returns a
 * reference to the first block that was seen with those contents. */
block_id twins_merge(struct twins *twins, block_id id, const void *data, size_t size);
