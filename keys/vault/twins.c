#include "keys/vault/twins.h"

#include <glib.h>
#include <openssl/evp.h>
#include <string.h>

struct twin {
    uint8_t digest[32];
    block_id id;
};

struct twins {
    struct store *store;
    GHashTable *seen; /* a set of struct twin, each with a reference */
};

static guint hash_twin(gconstpointer twin)
{
    guint hash;

    memcpy(&hash, ((const struct twin *)twin)->digest, sizeof(hash));
    return hash;
}

static gboolean same_twin(gconstpointer one, gconstpointer other)
{
    const struct twin *twin = one;

    return memcmp(twin->digest, ((const struct twin *)other)->digest, sizeof(twin->digest)) == 0;
}

struct twins *twins_new(struct store *store)
{
    struct twins twins = { store, g_hash_table_new_full(hash_twin, same_twin, g_free, NULL) };

    return g_memdup2(&twins, sizeof(twins));
}

static void release(void *twin, void *value, void *store)
{
    store_unref(store, ((struct twin *)twin)->id);
}

void twins_free(struct twins *twins)
{
    if (!twins)
        return;
    g_hash_table_foreach(twins->seen, release, twins->store);
    g_hash_table_unref(twins->seen);
    g_free(twins);
}

block_id twins_merge(struct twins *twins, block_id id, const void *data, size_t size)
{
    struct twin twin = { .id = id };

    if (!EVP_Digest(data, size, twin.digest, NULL, EVP_sha256(), NULL))
        return id;

    const struct twin *first = g_hash_table_lookup(twins->seen, &twin);
    if (!first) {
        store_ref(twins->store, id);
        g_hash_table_add(twins->seen, g_memdup2(&twin, sizeof(twin)));
        return id;
    }
    store_ref(twins->store, first->id);
    store_unref(twins->store, id);
    return first->id;
}
