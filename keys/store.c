#include "keys/store.h"

#include <fcntl.h>
#include <glib.h>
#include <stdbool.h>
#include <string.h>

#include "keys/key.h"

#define MAX_QUOTA (UINT64_C(8) << 40)

enum {
    SLOTS_PER_WORD = 64,
    /* Sealed and written together: few system calls, and still within the processor's cache. */
    BATCH_BLOCKS = 64,
};

/* Block `id` lies in slot `id - 1` of the file. */
struct slot {
    struct seal seal;
    uint32_t references;
} __attribute__((packed, aligned(4)));

/* A write that was accepted and is not in the file yet. It holds a reference to each block. */
struct owed {
    block_id ids[STORE_MAX_RUN];
    size_t count;
    const uint8_t *data;
    uint8_t *copy; /* owns `data` once the host has refused it */
};

struct store {
    int fd;
    struct key *key;
    uint64_t quota, used;
    struct slot *slots;
    uint64_t *free_bits; /* set for each free slot below `slot_count` */
    size_t slot_count, slot_room, free_count;
    size_t cursor;         /* the word of `free_bits` at which the last search ended */
    size_t reserved_slots; /* those for which the host has promised room */
    struct owed owed;
    uint8_t batch[BATCH_BLOCKS * STORE_BLOCK_SIZE];
};

int store_new(int fd, uint64_t quota, struct store **out, struct failure *failure)
{
    AUTO_CLOSE int file = fd;
    struct key *key;

    if (file < 0)
        return fail_errno(failure, -EBADF, "the store has no file");
    if (quota > MAX_QUOTA)
        return refuse(failure, 400, "out_of_range", "a vault holds at most 8 TiB");

    int r = key_generate(&key, failure);
    if (r < 0)
        return r;

    struct store *store = g_new0(struct store, 1);
    store->fd = take_fd(&file);
    store->key = key;
    store->quota = quota;
    *out = store;
    return 0;
}

void store_destroy_key(struct store *store)
{
    key_destroy(g_steal_pointer(&store->key));
}

void store_free(struct store *store)
{
    if (!store)
        return;
    store_destroy_key(store);
    close_fd(&store->fd);
    g_free(store->owed.copy);
    g_free(store->slots);
    g_free(store->free_bits);
    g_free(store);
}

static size_t append_slot(struct store *store)
{
    if (store->slot_count == store->slot_room) {
        store->slot_room = MAX(store->slot_room * 2, 1024);
        store->slots = g_renew(struct slot, store->slots, store->slot_room);
        store->free_bits = g_renew(uint64_t, store->free_bits, store->slot_room / SLOTS_PER_WORD);
    }
    if (store->slot_count % SLOTS_PER_WORD == 0)
        store->free_bits[store->slot_count / SLOTS_PER_WORD] = 0;
    return store->slot_count++;
}

/* Goes on from the last search, so that blocks written together tend to lie together. */
static size_t reuse_slot(struct store *store)
{
    size_t words = (store->slot_count + SLOTS_PER_WORD - 1) / SLOTS_PER_WORD;

    while (store->free_bits[store->cursor] == 0)
        store->cursor = store->cursor + 1 < words ? store->cursor + 1 : 0;

    uint64_t *word = &store->free_bits[store->cursor];
    size_t slot = store->cursor * SLOTS_PER_WORD + (size_t)__builtin_ctzll(*word);
    *word &= *word - 1;
    store->free_count--;
    return slot;
}

static block_id allocate(struct store *store)
{
    size_t slot = store->free_count > 0 ? reuse_slot(store) : append_slot(store);

    store->slots[slot].references = 1;
    store->used += STORE_BLOCK_SIZE;
    return (block_id)(slot + 1);
}

void store_ref(struct store *store, block_id id)
{
    if (id != 0)
        store->slots[id - 1].references++;
}

void store_unref(struct store *store, block_id id)
{
    size_t slot = (size_t)id - 1;

    if (id == 0 || --store->slots[slot].references > 0)
        return;
    store->free_bits[slot / SLOTS_PER_WORD] |= UINT64_C(1) << slot % SLOTS_PER_WORD;
    store->free_count++;
    store->used -= STORE_BLOCK_SIZE;
}

static int host_error(void)
{
    return errno == ENOSPC || errno == EDQUOT ? -ENOSPC : -EIO;
}

/* Moves blocks between `data` and the file, with one system call for each run of neighbours. */
static int transfer(struct store *store, bool writing, const block_id *ids, size_t count,
                    uint8_t *data)
{
    for (size_t first = 0, end; first < count; first = end) {
        end = first + 1;
        if (ids[first] == 0)
            continue;
        while (end < count && ids[end] == ids[end - 1] + 1)
            end++;

        uint8_t *at = data + first * STORE_BLOCK_SIZE;
        off_t offset = (off_t)(ids[first] - 1) * STORE_BLOCK_SIZE;
        for (size_t left = (end - first) * STORE_BLOCK_SIZE; left > 0;) {
            ssize_t moved = TEMP_FAILURE_RETRY(writing ? pwrite(store->fd, at, left, offset)
                                                       : pread(store->fd, at, left, offset));
            if (moved <= 0)
                return moved < 0 ? host_error() : -EIO;
            at += moved;
            offset += moved;
            left -= (size_t)moved;
        }
    }
    return 0;
}

static int write_batch(struct store *store, const block_id *ids, size_t count, const uint8_t *data)
{
    for (size_t i = 0; i < count; i++) {
        struct seal seal;
        size_t offset = i * STORE_BLOCK_SIZE;
        int r = key_seal(store->key, data + offset, STORE_BLOCK_SIZE, store->batch + offset, &seal);

        if (r < 0)
            return r;
        store->slots[ids[i] - 1].seal = seal;
    }
    return transfer(store, true, ids, count, store->batch);
}

static int write_blocks(struct store *store, const block_id *ids, size_t count, const uint8_t *data)
{
    int r = store->key ? 0 : -EIO;

    for (size_t i = 0; i < count && r == 0; i += BATCH_BLOCKS)
        r = write_batch(store, ids + i, MIN(count - i, BATCH_BLOCKS), data + i * STORE_BLOCK_SIZE);
    return r;
}

/* The contents of a hole or an owed block; NULL for one that is in the file. */
static const uint8_t *find_in_memory(const struct store *store, block_id id)
{
    static const uint8_t hole[STORE_BLOCK_SIZE];

    for (size_t i = 0; i < store->owed.count; i++)
        if (store->owed.ids[i] == id)
            return store->owed.data + i * STORE_BLOCK_SIZE;
    return id == 0 ? hole : NULL;
}

static int read_batch(struct store *store, const block_id *ids, size_t count, uint8_t *out)
{
    block_id in_file[BATCH_BLOCKS];

    for (size_t i = 0; i < count; i++) {
        const uint8_t *plain = find_in_memory(store, ids[i]);

        if (plain)
            memcpy(out + i * STORE_BLOCK_SIZE, plain, STORE_BLOCK_SIZE);
        in_file[i] = plain ? 0 : ids[i];
    }

    int r = transfer(store, false, in_file, count, out);
    for (size_t i = 0; i < count && r == 0; i++) {
        uint8_t *block = out + i * STORE_BLOCK_SIZE;

        if (in_file[i] == 0)
            continue;
        struct seal seal = store->slots[ids[i] - 1].seal;
        r = key_open(store->key, block, STORE_BLOCK_SIZE, &seal, block);
    }
    return r;
}

/* Whether every block that is owed has been deleted since. */
static bool owes_in_vain(const struct store *store)
{
    for (size_t i = 0; i < store->owed.count; i++)
        if (store->slots[store->owed.ids[i] - 1].references > 1)
            return false;
    return store->owed.count > 0;
}

int store_settle(struct store *store)
{
    struct owed *owed = &store->owed;
    int r = owes_in_vain(store) ? 0 : write_blocks(store, owed->ids, owed->count, owed->data);

    if (r < 0) {
        if (!owed->copy)
            owed->data = owed->copy = g_memdup2(owed->data, owed->count * STORE_BLOCK_SIZE);
        return r;
    }
    while (owed->count > 0)
        store_unref(store, owed->ids[--owed->count]);
    g_clear_pointer(&owed->copy, g_free);
    return 0;
}

/* Whether `count` new blocks may replace `ids`. */
static int check_write(struct store *store, const block_id *ids, size_t count)
{
    uint64_t growth = 0;
    int r = count > STORE_MAX_RUN ? -EMSGSIZE : store_settle(store);

    if (r < 0)
        return r;
    for (size_t i = 0; i < count; i++)
        if (ids[i] == 0 || store->slots[ids[i] - 1].references > 1)
            growth += STORE_BLOCK_SIZE;
    return growth > store->quota - store->used ? -EDQUOT : 0;
}

int store_write(struct store *store, block_id *ids, size_t count, const void *data)
{
    block_id fresh[STORE_MAX_RUN] = { 0 };
    int r = check_write(store, ids, count);

    if (r < 0)
        return r;
    for (size_t i = 0; i < count; i++)
        fresh[i] = allocate(store);
    r = write_blocks(store, fresh, count, data);
    for (size_t i = 0; i < count; i++) {
        store_unref(store, r < 0 ? fresh[i] : ids[i]);
        if (r == 0)
            ids[i] = fresh[i];
    }
    return r;
}

/* Whether the host has promised room for `count` more blocks. */
static bool reserve(struct store *store, size_t count)
{
    size_t needed = store->slot_count + count - MIN(count, store->free_count);
    size_t end = (needed + BATCH_BLOCKS - 1) / BATCH_BLOCKS * BATCH_BLOCKS;

    if (needed <= store->reserved_slots)
        return true;
    if (fallocate(store->fd, FALLOC_FL_KEEP_SIZE, (off_t)store->reserved_slots * STORE_BLOCK_SIZE,
                  (off_t)(end - store->reserved_slots) * STORE_BLOCK_SIZE) < 0)
        return false;
    store->reserved_slots = end;
    return true;
}

int store_accept(struct store *store, block_id *ids, size_t count, const void *data)
{
    struct owed *owed = &store->owed;
    int r = check_write(store, ids, count);

    if (r < 0)
        return r;
    /* If the host reserved no room, only the write itself shows whether the disk is full. */
    if (!reserve(store, count))
        return store_write(store, ids, count, data);
    for (size_t i = 0; i < count; i++)
        owed->ids[i] = allocate(store);
    for (size_t i = 0; i < count; i++) {
        store_unref(store, ids[i]);
        ids[i] = owed->ids[i];
        store_ref(store, ids[i]);
    }
    owed->count = count;
    owed->data = data;
    return 0;
}

int store_read(struct store *store, const block_id *ids, size_t count, void *out)
{
    int r = store->key ? 0 : -EIO;

    for (size_t i = 0; i < count && r == 0; i += BATCH_BLOCKS)
        r = read_batch(store, ids + i, MIN(count - i, BATCH_BLOCKS),
                       (uint8_t *)out + i * STORE_BLOCK_SIZE);
    if (r < 0)
        memset(out, 0, count * STORE_BLOCK_SIZE);
    return r;
}

int store_charge(struct store *store, uint64_t bytes)
{
    if (bytes > store->quota - store->used)
        return -EDQUOT;
    store->used += bytes;
    return 0;
}

void store_refund(struct store *store, uint64_t bytes)
{
    store->used -= bytes;
}

uint64_t store_used(const struct store *store)
{
    return store->used;
}

uint64_t store_quota(const struct store *store)
{
    return store->quota;
}
