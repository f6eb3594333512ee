/* FUSE requests about directories and their names. */
#include <string.h>

#include "keys/vault/request.h"

static struct fuse_entry_param describe(const struct inode *inode)
{
    return (struct fuse_entry_param){ .ino = inode->number,
                                      .attr = inode_stat(inode),
                                      .attr_timeout = CACHE_SECONDS,
                                      .entry_timeout = CACHE_SECONDS };
}

static void reply_entry(fuse_req_t request, struct inode *inode)
{
    struct fuse_entry_param entry = describe(inode);

    if (fuse_reply_entry(request, &entry) == 0)
        inode->lookups++;
}

static void on_lookup(fuse_req_t request, fuse_ino_t parent, const char *name)
{
    struct inode *inode = tree_lookup(request_inode(request, parent), name);

    if (inode)
        reply_entry(request, inode);
    else if (strlen(name) > TREE_MAX_NAME)
        request_finish(request, -ENAMETOOLONG);
    else /* Inode 0 lets the kernel remember that the name is absent. */
        fuse_reply_entry(request, &(struct fuse_entry_param){ .entry_timeout = CACHE_SECONDS });
}

static void on_forget_many(fuse_req_t request, size_t count, struct fuse_forget_data *forgets)
{
    for (size_t i = 0; i < count; i++)
        tree_forget(request_tree(request), request_inode(request, forgets[i].ino),
                    forgets[i].nlookup);
    fuse_reply_none(request);
}

static void on_forget(fuse_req_t request, fuse_ino_t number, uint64_t count)
{
    on_forget_many(request, 1, &(struct fuse_forget_data){ number, count });
}

/* The new inode, or NULL once the request was refused. */
static struct inode *create(fuse_req_t request, fuse_ino_t parent, const char *name, mode_t mode,
                            const char *target)
{
    const struct fuse_ctx *caller = fuse_req_ctx(request);
    struct inode *inode = NULL;
    int r = tree_create(request_tree(request), request_inode(request, parent), name,
                        &(struct shape){ mode, caller->uid, caller->gid, target }, &inode);

    if (r < 0)
        request_finish(request, r);
    return inode;
}

static void make(fuse_req_t request, fuse_ino_t parent, const char *name, mode_t mode,
                 const char *target)
{
    struct inode *inode = create(request, parent, name, mode, target);

    if (inode)
        reply_entry(request, inode);
}

static void on_mknod(fuse_req_t request, fuse_ino_t parent, const char *name, mode_t mode,
                     dev_t device)
{
    if (S_ISBLK(mode) || (S_ISCHR(mode) && device != 0))
        request_finish(request, -EPERM);
    else
        make(request, parent, name, mode, NULL);
}

static void on_mkdir(fuse_req_t request, fuse_ino_t parent, const char *name, mode_t mode)
{
    make(request, parent, name, S_IFDIR | (mode & ALLPERMS), NULL);
}

static void on_symlink(fuse_req_t request, const char *target, fuse_ino_t parent, const char *name)
{
    make(request, parent, name, S_IFLNK | ACCESSPERMS, target);
}

static void on_create(fuse_req_t request, fuse_ino_t parent, const char *name, mode_t mode,
                      struct fuse_file_info *file)
{
    struct inode *inode = create(request, parent, name, S_IFREG | (mode & ALLPERMS), NULL);

    if (!inode)
        return;

    struct fuse_entry_param entry = describe(inode);
    file->keep_cache = true;
    if (fuse_reply_create(request, &entry, file) == 0)
        inode->lookups++;
}

static void on_link(fuse_req_t request, fuse_ino_t number, fuse_ino_t parent, const char *name)
{
    struct inode *inode = request_inode(request, number);
    int r = tree_link(request_tree(request), request_inode(request, parent), name, inode);

    if (r < 0)
        request_finish(request, r);
    else
        reply_entry(request, inode);
}

static void on_remove(fuse_req_t request, fuse_ino_t parent, const char *name)
{
    request_finish(request,
                   tree_remove(request_tree(request), request_inode(request, parent), name));
}

static void on_rename(fuse_req_t request, fuse_ino_t parent, const char *name,
                      fuse_ino_t new_parent, const char *new_name, unsigned flags)
{
    request_finish(request, tree_rename(request_tree(request), request_inode(request, parent), name,
                                        request_inode(request, new_parent), new_name, flags));
}

static void on_readlink(fuse_req_t request, fuse_ino_t number)
{
    fuse_reply_readlink(request, request_inode(request, number)->target);
}

struct listing {
    fuse_req_t request;
    bool with_attributes;
    char *bytes;
    size_t size, room;
};

/* False if the entry does not fit. */
static bool listing_add(struct listing *listing, const char *name,
                        const struct fuse_entry_param *entry, uint64_t cookie)
{
    char *at = listing->bytes + listing->size;
    size_t room = listing->room - listing->size;
    size_t size =
        listing->with_attributes
            ? fuse_add_direntry_plus(listing->request, at, room, name, entry, (off_t)cookie)
            : fuse_add_direntry(listing->request, at, room, name, &entry->attr, (off_t)cookie);

    if (size > room)
        return false;
    listing->size += size;
    return true;
}

/* Adds the entries whose cookies follow `after`. */
static void listing_fill(struct listing *listing, const struct inode *directory, uint64_t after)
{
    struct fuse_entry_param dot = { .attr = { .st_ino = directory->number, .st_mode = S_IFDIR } };

    if (after < 1 && !listing_add(listing, ".", &dot, 1))
        return;
    dot.attr.st_ino = directory->folder->parent;
    if (after < 2 && !listing_add(listing, "..", &dot, 2))
        return;
    for (GTreeNode *node = g_tree_upper_bound(directory->folder->by_cookie, &after); node;
         node = g_tree_node_next(node)) {
        const struct entry *entry = g_tree_node_value(node);
        struct fuse_entry_param described = describe(entry->inode);

        if (!listing_add(listing, entry->name, &described, entry->cookie))
            return;
        entry->inode->lookups += listing->with_attributes;
    }
}

static void list(fuse_req_t request, fuse_ino_t number, size_t size, off_t after,
                 bool with_attributes)
{
    g_autofree char *bytes = g_malloc(size);
    struct listing listing = { request, with_attributes, bytes, 0, size };

    listing_fill(&listing, request_inode(request, number), (uint64_t)after);
    fuse_reply_buf(request, bytes, listing.size);
}

static void on_readdir(fuse_req_t request, fuse_ino_t number, size_t size, off_t after,
                       struct fuse_file_info *file)
{
    list(request, number, size, after, false);
}

static void on_readdirplus(fuse_req_t request, fuse_ino_t number, size_t size, off_t after,
                           struct fuse_file_info *file)
{
    list(request, number, size, after, true);
}

void name_requests_add(struct fuse_lowlevel_ops *ops)
{
    ops->lookup = on_lookup;
    ops->forget = on_forget;
    ops->forget_multi = on_forget_many;
    ops->mknod = on_mknod;
    ops->mkdir = on_mkdir;
    ops->symlink = on_symlink;
    ops->create = on_create;
    ops->link = on_link;
    ops->unlink = on_remove;
    ops->rmdir = on_remove;
    ops->rename = on_rename;
    ops->readlink = on_readlink;
    ops->readdir = on_readdir;
    ops->readdirplus = on_readdirplus;
}
