/* Sealed, reference-counted blocks in one unlinked file, under a key of the store's own.
 *
 * The file holds ciphertext alone. Nonces and tags stay in memory, so a block that is altered,
 * moved or rolled back on disk fails to open. A block never changes: a write makes a new one and
 * then lets go of the old. Like a key, a store works on the main thread alone. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "common/failure.h"

enum {
    STORE_BLOCK_SIZE = 4096,
    STORE_MAX_RUN = 512, /* blocks in one read or write */
};

/* Names a block. 0 is a hole, which reads as zeros and costs nothing. */
typedef uint32_t block_id;

struct store;

/* Takes `fd`, even on failure, and makes the key. `quota` is in bytes, at most 8 TiB. */
int store_new(int fd, uint64_t quota, struct store **out, struct failure *failure);

/* Destroys the key, then closes the file. Takes NULL. */
void store_free(struct store *store);

/* Destroys the key at once. Every later read or write gives -EIO. */
void store_destroy_key(struct store *store);

/* Seals `count` whole blocks of `data`. Each of `ids` holds a reference that the caller gives up,
 * or 0, and is replaced by a reference to the new block. All or nothing: on -EDQUOT (the quota)
 * or the host's error (-ENOSPC, -EIO), `ids` and their contents are as before. Replacing a block
 * that has one reference needs no quota. */
int store_write(struct store *store, block_id *ids, size_t count, const void *data);

/* store_write in two halves, so that the writer can go on while its data is sealed. The first takes
 * the quota and the host's room, or fails in the same ways. `data` must last until the second.
 * If the host then refuses the blocks all the same, they stay readable in memory, and each later
 * write tries them again first, and fails with them, until all of them are dropped. */
int store_accept(struct store *store, block_id *ids, size_t count, const void *data);
int store_settle(struct store *store);

/* Fills `out` with `count` whole blocks. -EIO if a tag fails; `out` is then zeroed. */
int store_read(struct store *store, const block_id *ids, size_t count, void *out);

/* Both take 0. A block is free once its last reference is dropped. */
void store_ref(struct store *store, block_id id);
void store_unref(struct store *store, block_id id);

/* Counts `bytes` that the caller keeps elsewhere against the quota, or gives -EDQUOT. */
int store_charge(struct store *store, uint64_t bytes);
void store_refund(struct store *store, uint64_t bytes);

/* Bytes of live blocks and charges. */
uint64_t store_used(const struct store *store);
uint64_t store_quota(const struct store *store);
