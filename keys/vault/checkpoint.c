#include "keys/vault/checkpoint.h"

#include <string.h>

#include "keys/vault/xattr.h"

enum {
    NAME_CHUNK_SIZE = 16384
};

static uint64_t inode_memory(const struct inode *inode)
{
    uint64_t memory =
        sizeof(*inode) + strlen(inode->target ?: "") + content_memory(&inode->content);

    for (const GSList *node = inode->xattrs; node; node = node->next)
        memory += xattr_memory(node->data);
    return memory;
}

static uint64_t memory_for(const GArray *items)
{
    uint64_t memory = 0;

    for (size_t i = 0; i < items->len; i++) {
        const struct item *item = &g_array_index(items, struct item, i);
        uint64_t names = item->inode->folder ? 1 : item->inode->links;

        memory += sizeof(*item) + strlen(item->name) + inode_memory(item->inode) / names + 1;
    }
    return memory;
}

static struct inode *copy_inode(struct checkpoint *checkpoint, const struct inode *inode)
{
    struct inode *copy = g_hash_table_lookup(checkpoint->copies, &inode->number);

    if (copy)
        return copy;
    copy = g_new(struct inode, 1);
    *copy = (struct inode){ .number = inode->number,
                            .mode = inode->mode,
                            .links = inode->links,
                            .atime = inode->atime,
                            .mtime = inode->mtime,
                            .target = g_strdup(inode->target) };
    for (const GSList *node = inode->xattrs; node; node = node->next)
        copy->xattrs = g_slist_append(copy->xattrs, xattr_copy(node->data));
    content_share(checkpoint->store, &inode->content, &copy->content);
    checkpoint->bytes += copy->content.blocks * STORE_BLOCK_SIZE;
    g_hash_table_insert(checkpoint->copies, &copy->number, copy);
    return copy;
}

static int attach(struct checkpoint *checkpoint, GBytes *attachment)
{
    size_t size = 0;
    const uint8_t *bytes = attachment ? g_bytes_get_data(attachment, &size) : NULL;
    int r = size > CHECKPOINT_MAX_ATTACHMENT ? -EMSGSIZE : 0;

    for (size_t at = 0; at < size && r == 0; at += CONTENT_MAX_IO)
        r = content_write(checkpoint->store, &checkpoint->attachment, at, bytes + at,
                          MIN(size - at, CONTENT_MAX_IO));
    return r;
}

int checkpoint_take(struct tree *tree, GBytes *attachment, uint64_t max_memory,
                    struct checkpoint **out)
{
    g_autoptr(GArray) items = tree_list(tree->root);
    uint64_t memory = memory_for(items);
    int r = memory > max_memory ? -ENOMEM : store_charge(tree->store, memory);

    if (r < 0)
        return r;

    struct checkpoint *checkpoint = g_new(struct checkpoint, 1);
    *checkpoint = (struct checkpoint){ .references = 1,
                                       .store = tree->store,
                                       .items = g_array_ref(items),
                                       .copies = g_hash_table_new(g_int64_hash, g_int64_equal),
                                       .names = g_string_chunk_new(NAME_CHUNK_SIZE),
                                       .memory = memory };
    r = attach(checkpoint, attachment);
    if (r < 0) {
        checkpoint_unref(checkpoint);
        return r;
    }
    for (size_t i = 0; i < items->len; i++) {
        struct item *item = &g_array_index(items, struct item, i);

        item->name = g_string_chunk_insert(checkpoint->names, item->name);
        item->inode = copy_inode(checkpoint, item->inode);
    }
    *out = checkpoint;
    return 0;
}

struct checkpoint *checkpoint_ref(struct checkpoint *checkpoint)
{
    checkpoint->references++;
    return checkpoint;
}

void checkpoint_unref(struct checkpoint *checkpoint)
{
    GHashTableIter each;
    struct inode *copy;

    if (!checkpoint || --checkpoint->references > 0)
        return;
    g_hash_table_iter_init(&each, checkpoint->copies);
    while (g_hash_table_iter_next(&each, NULL, (void **)&copy)) {
        content_clear(checkpoint->store, &copy->content);
        g_slist_free_full(copy->xattrs, g_free);
        g_free(copy->target);
        g_free(copy);
    }
    content_clear(checkpoint->store, &checkpoint->attachment);
    store_refund(checkpoint->store, checkpoint->memory);
    g_hash_table_unref(checkpoint->copies);
    g_string_chunk_free(checkpoint->names);
    g_array_unref(checkpoint->items);
    g_free(checkpoint);
}
