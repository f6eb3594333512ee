#include "keys/vault/tree.h"

#include <stdio.h>
#include <string.h>

enum {
    QUOTA_PER_NODE = 8192,
    QUOTA_PER_TEXT_BYTE = 64,
    LEAST_NODES = 4096,
    LEAST_TEXT_BYTES = 1 << 20,
};

struct timespec tree_now(void)
{
    struct timespec now;

    clock_gettime(CLOCK_REALTIME, &now);
    return now;
}

struct stat inode_stat(const struct inode *inode)
{
    uint64_t size = inode->target   ? strlen(inode->target)
                    : inode->folder ? STORE_BLOCK_SIZE
                                    : inode->content.size;

    return (struct stat){
        .st_ino = inode->number,
        .st_mode = inode->mode,
        .st_nlink = inode->links,
        .st_uid = inode->uid,
        .st_gid = inode->gid,
        .st_size = (off_t)size,
        .st_blksize = STORE_BLOCK_SIZE,
        .st_blocks = (blkcnt_t)(inode->content.blocks * (STORE_BLOCK_SIZE / 512)),
        .st_atim = inode->atime,
        .st_mtim = inode->mtime,
        .st_ctim = inode->ctime,
    };
}

static int compare_names(const void *one, const void *other, void *user)
{
    return strcmp(one, other);
}

static int compare_cookies(const void *one, const void *other)
{
    uint64_t a = *(const uint64_t *)one, b = *(const uint64_t *)other;

    return (a > b) - (a < b);
}

static struct inode *inode_new(struct tree *tree, const struct shape *shape)
{
    struct inode *inode = g_new0(struct inode, 1);

    inode->number = ++tree->last_number;
    inode->mode = shape->mode;
    inode->uid = shape->uid;
    inode->gid = shape->gid;
    inode->atime = inode->mtime = inode->ctime = tree_now();
    inode->links = S_ISDIR(shape->mode) ? 2 : 1;
    if (S_ISDIR(shape->mode)) {
        /* Trees, because the guest chooses the names and could make a hash table collide. */
        inode->folder = g_new(struct folder, 1);
        *inode->folder =
            (struct folder){ g_tree_new_full(compare_names, NULL, NULL, g_free),
                             g_tree_new(compare_cookies), TREE_FIRST_COOKIE, TREE_ROOT };
    }
    if (shape->target) {
        inode->target = g_strdup(shape->target);
        tree->text_bytes += strlen(shape->target);
    }
    tree->nodes++;
    g_hash_table_insert(tree->inodes, &inode->number, inode);
    return inode;
}

size_t xattr_memory(const struct xattr *xattr)
{
    /* 64 bytes go to its header, its list's node and the allocator. */
    return 64 + strlen(xattr->name) + xattr->size;
}

static void inode_free(struct tree *tree, struct inode *inode)
{
    content_clear(tree->store, &inode->content);
    for (const GSList *node = inode->xattrs; node; node = node->next)
        tree->text_bytes -= xattr_memory(node->data);
    g_slist_free_full(inode->xattrs, g_free);
    if (inode->folder) {
        g_tree_unref(inode->folder->by_cookie);
        g_tree_unref(inode->folder->by_name);
        g_free(inode->folder);
    }
    if (inode->target)
        tree->text_bytes -= strlen(inode->target);
    tree->nodes--;
    g_free(inode->target);
    g_free(inode);
}

struct tree *tree_new(struct store *store)
{
    struct tree *tree = g_new0(struct tree, 1);

    tree->store = store;
    tree->inodes = g_hash_table_new(g_int64_hash, g_int64_equal);
    tree->max_nodes = MAX(store_quota(store) / QUOTA_PER_NODE, LEAST_NODES);
    tree->max_text_bytes = MAX(store_quota(store) / QUOTA_PER_TEXT_BYTE, LEAST_TEXT_BYTES);
    tree->root = inode_new(tree, &(struct shape){ S_IFDIR | 0755 });
    return tree;
}

void tree_free(struct tree *tree)
{
    GHashTableIter each;
    void *inode;

    if (!tree)
        return;
    g_hash_table_iter_init(&each, tree->inodes);
    while (g_hash_table_iter_next(&each, NULL, &inode))
        inode_free(tree, inode);
    g_hash_table_unref(tree->inodes);
    g_free(tree);
}

void tree_set_owner(struct tree *tree, uid_t uid, gid_t gid)
{
    GHashTableIter each;
    struct inode *inode;

    g_hash_table_iter_init(&each, tree->inodes);
    while (g_hash_table_iter_next(&each, NULL, (void **)&inode)) {
        inode->uid = uid;
        inode->gid = gid;
    }
}

struct inode *tree_inode(const struct tree *tree, uint64_t number)
{
    return g_hash_table_lookup(tree->inodes, &number);
}

static struct entry *find_entry(const struct inode *parent, const char *name)
{
    return parent->folder ? g_tree_lookup(parent->folder->by_name, name) : NULL;
}

struct inode *tree_lookup(const struct inode *parent, const char *name)
{
    const struct entry *entry = find_entry(parent, name);

    return entry ? entry->inode : NULL;
}

void tree_forget(struct tree *tree, struct inode *inode, uint64_t count)
{
    inode->lookups -= MIN(count, inode->lookups);
    if (inode->lookups == 0 && inode->links == 0) {
        g_hash_table_remove(tree->inodes, &inode->number);
        inode_free(tree, inode);
    }
}

/* Points `name` at `inode`, or at nothing. An entry that stays keeps its place in listings. */
static void set_entry(struct inode *parent, const char *name, struct inode *inode)
{
    struct folder *folder = parent->folder;
    struct entry *entry = find_entry(parent, name);

    if (!entry) {
        size_t size = strlen(name) + 1;

        entry = g_malloc0(sizeof(*entry) + size);
        memcpy(entry->name, name, size);
        entry->cookie = folder->next_cookie++;
        g_tree_insert(folder->by_name, entry->name, entry);
        g_tree_insert(folder->by_cookie, &entry->cookie, entry);
    } else if (entry->inode->folder) {
        parent->links--;
    }
    parent->mtime = parent->ctime = tree_now();
    if (!inode) {
        g_tree_remove(folder->by_cookie, &entry->cookie);
        g_tree_remove(folder->by_name, name);
        return;
    }
    entry->replaced_whiteout = entry->inode && S_ISCHR(entry->inode->mode) && inode->folder;
    entry->inode = inode;
    inode->ctime = parent->ctime;
    if (inode->folder) {
        inode->folder->parent = parent->number;
        parent->links++;
    }
}

/* After one of the inode's names has gone. */
static void drop_link(struct tree *tree, struct inode *inode)
{
    inode->links = inode->folder ? 0 : inode->links - 1;
    inode->ctime = tree_now();
    if (inode->links > 0)
        tree->nodes--;
    tree_forget(tree, inode, 0);
}

static int check_place(const struct inode *parent, const char *name)
{
    if (!parent->folder)
        return -ENOTDIR;
    if (parent->links == 0)
        return -ENOENT;
    if (strlen(name) > TREE_MAX_NAME)
        return -ENAMETOOLONG;
    if (!*name || strchr(name, '/') || strcmp(name, ".") == 0 || strcmp(name, "..") == 0)
        return -EINVAL;
    return 0;
}

static int check_new_name(const struct tree *tree, const struct inode *parent, const char *name)
{
    int r = check_place(parent, name);

    if (r < 0)
        return r;
    if (find_entry(parent, name))
        return -EEXIST;
    return tree->nodes < tree->max_nodes ? 0 : -EDQUOT;
}

static bool has_entries(const struct inode *inode)
{
    return inode->folder && g_tree_nnodes(inode->folder->by_name) > 0;
}

int tree_create(struct tree *tree, struct inode *parent, const char *name,
                const struct shape *shape, struct inode **out)
{
    size_t target_size = shape->target ? strlen(shape->target) : 0;
    int r = check_new_name(tree, parent, name);

    if (r < 0)
        return r;
    if (target_size > TREE_MAX_TARGET)
        return -ENAMETOOLONG;
    if (target_size > tree->max_text_bytes - tree->text_bytes)
        return -EDQUOT;

    struct inode *inode = inode_new(tree, shape);
    if (parent->mode & S_ISGID) {
        inode->gid = parent->gid;
        inode->mode |= inode->folder ? S_ISGID : 0;
    }
    set_entry(parent, name, inode);
    *out = inode;
    return 0;
}

int tree_link(struct tree *tree, struct inode *parent, const char *name, struct inode *inode)
{
    int r = check_new_name(tree, parent, name);

    if (r < 0)
        return r;
    if (inode->folder)
        return -EPERM;
    if (inode->links == 0)
        return -ENOENT;
    inode->links++;
    tree->nodes++;
    set_entry(parent, name, inode);
    return 0;
}

int tree_remove(struct tree *tree, struct inode *parent, const char *name)
{
    struct inode *inode = tree_lookup(parent, name);

    if (!inode)
        return -ENOENT;
    if (has_entries(inode))
        return -ENOTEMPTY;
    set_entry(parent, name, NULL);
    drop_link(tree, inode);
    return 0;
}

int tree_rename(struct tree *tree, struct inode *parent, const char *name, struct inode *new_parent,
                const char *new_name, unsigned flags)
{
    struct inode *moved = tree_lookup(parent, name), *replaced = tree_lookup(new_parent, new_name);
    struct inode *left = NULL;
    int r = check_place(new_parent, new_name);

    if (r < 0)
        return r;
    if (flags & ~(unsigned)(RENAME_NOREPLACE | RENAME_EXCHANGE | RENAME_WHITEOUT))
        return -EINVAL;
    if (!moved || (flags & RENAME_EXCHANGE && !replaced))
        return -ENOENT;
    if (flags & RENAME_NOREPLACE && replaced)
        return -EEXIST;
    if (moved == replaced)
        return 0;
    if (flags & RENAME_EXCHANGE)
        left = g_steal_pointer(&replaced);
    if (replaced && has_entries(replaced))
        return -ENOTEMPTY;
    if (flags & RENAME_WHITEOUT) {
        if (tree->nodes >= tree->max_nodes)
            return -EDQUOT;
        left = inode_new(tree, &(struct shape){ S_IFCHR, parent->uid, parent->gid });
    }
    set_entry(parent, name, left);
    set_entry(new_parent, new_name, moved);
    if (replaced)
        drop_link(tree, replaced);
    return 0;
}

GArray *tree_list(struct inode *top)
{
    GArray *items = g_array_new(FALSE, FALSE, sizeof(struct item));

    /* The array is its own queue: the guest chooses the depth, so nothing may recurse. */
    g_array_append_vals(items, &(struct item){ 0, "", top }, 1);
    for (size_t i = 0; i < items->len; i++) {
        const struct folder *folder = g_array_index(items, struct item, i).inode->folder;

        for (GTreeNode *node = folder ? g_tree_node_first(folder->by_name) : NULL; node;
             node = g_tree_node_next(node)) {
            const struct entry *entry = g_tree_node_value(node);

            g_array_append_vals(items, &(struct item){ i, entry->name, entry->inode }, 1);
        }
    }
    return items;
}
