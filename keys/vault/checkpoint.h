/* A tree as it was at one moment: a copy of its names and maps that shares its blocks. */
#pragma once

#include "keys/vault/tree.h"

enum {
    CHECKPOINT_MAX_ATTACHMENT = 64 << 20
};

/* Never changes. */
struct checkpoint {
    unsigned references;
    struct store *store;
    GArray *items;             /* as from tree_list; the inodes are copies, with no `folder` */
    GHashTable *copies;        /* owns those, by number */
    GStringChunk *names;       /* owns the items' names */
    struct content attachment; /* sealed like a file, since it holds cookies */
    uint64_t memory;           /* of the copy, charged to the store */
    uint64_t bytes;            /* of the files' blocks */
};

/* `attachment` may be NULL. -ENOMEM if the copy would take more than `max_memory`, or an error of
 * store_write. */
int checkpoint_take(struct tree *tree, GBytes *attachment, uint64_t max_memory,
                    struct checkpoint **out);

struct checkpoint *checkpoint_ref(struct checkpoint *checkpoint);
/* Takes NULL. */
void checkpoint_unref(struct checkpoint *checkpoint);
