/* FUSE requests about one inode: its attributes and its bytes.
 *
 * flush and fsync have no handler on purpose. The kernel writes a file's dirty pages back and waits
 * before it would send them, nothing here needs to be durable, and after one ENOSYS it stops
 * asking. */
#include <fcntl.h>
#include <string.h>

#include "keys/vault/request.h"
#include "keys/vault/xattr.h"

static void reply_attributes(fuse_req_t request, const struct inode *inode)
{
    struct stat status = inode_stat(inode);

    fuse_reply_attr(request, &status, CACHE_SECONDS);
}

static void on_getattr(fuse_req_t request, fuse_ino_t number, struct fuse_file_info *file)
{
    reply_attributes(request, request_inode(request, number));
}

/* The kernel leaves this to the vault: see offer_to_drop_privileges. */
static void drop_privileges(struct inode *inode)
{
    if (!inode->folder)
        inode->mode &= ~(mode_t)(S_ISUID | (inode->mode & S_IXGRP ? S_ISGID : 0));
}

static void mark_written(struct inode *inode)
{
    inode->mtime = inode->ctime = tree_now();
}

static void on_setattr(fuse_req_t request, fuse_ino_t number, struct stat *wanted, int fields,
                       struct fuse_file_info *file)
{
    struct inode *inode = request_inode(request, number);

    if (fields & FUSE_SET_ATTR_SIZE) {
        int r = content_truncate(request_tree(request)->store, &inode->content,
                                 (uint64_t)wanted->st_size);
        if (r < 0) {
            request_finish(request, r);
            return;
        }
        mark_written(inode);
    }
    inode->ctime = tree_now();
    if (fields & (FUSE_SET_ATTR_SIZE | FUSE_SET_ATTR_UID | FUSE_SET_ATTR_GID))
        drop_privileges(inode);
    if (fields & FUSE_SET_ATTR_MODE)
        inode->mode = (inode->mode & S_IFMT) | (wanted->st_mode & ALLPERMS);
    if (fields & FUSE_SET_ATTR_UID)
        inode->uid = wanted->st_uid;
    if (fields & FUSE_SET_ATTR_GID)
        inode->gid = wanted->st_gid;
    if (fields & FUSE_SET_ATTR_ATIME)
        inode->atime = fields & FUSE_SET_ATTR_ATIME_NOW ? inode->ctime : wanted->st_atim;
    if (fields & FUSE_SET_ATTR_MTIME)
        inode->mtime = fields & FUSE_SET_ATTR_MTIME_NOW ? inode->ctime : wanted->st_mtim;
    reply_attributes(request, inode);
}

/* From then on the kernel opens files and directories alone, and keeps their cached pages. */
static void on_open(fuse_req_t request, fuse_ino_t number, struct fuse_file_info *file)
{
    request_finish(request, -ENOSYS);
}

static void on_read(fuse_req_t request, fuse_ino_t number, size_t size, off_t offset,
                    struct fuse_file_info *file)
{
    const uint8_t *bytes;
    ssize_t got =
        content_read(request_tree(request)->store, &request_inode(request, number)->content,
                     (uint64_t)offset, size, &bytes);

    if (got < 0)
        request_finish(request, (int)got);
    else
        fuse_reply_buf(request, (const char *)bytes, (size_t)got);
}

/* Writes block by block until one fails, and returns the bytes that went in. */
static size_t write_what_fits(struct store *store, struct content *content, uint64_t offset,
                              const char *data, size_t size)
{
    size_t done = 0;

    while (done < size) {
        size_t part = MIN(size - done, STORE_BLOCK_SIZE - (offset + done) % STORE_BLOCK_SIZE);

        if (content_write(store, content, offset + done, data + done, part) < 0)
            break;
        done += part;
    }
    return done;
}

static void on_write(fuse_req_t request, fuse_ino_t number, const char *data, size_t size,
                     off_t offset, struct fuse_file_info *file)
{
    struct store *store = request_tree(request)->store;
    struct inode *inode = request_inode(request, number);
    int r = content_accept(store, &inode->content, (uint64_t)offset, data, size);

    /* The kernel would take a short write of mapped pages for a whole one. */
    if (r == -EDQUOT && !file->writepage) {
        size = write_what_fits(store, &inode->content, (uint64_t)offset, data, size);
        r = size > 0 ? 0 : r;
    }
    if (r < 0) {
        request_finish(request, r);
        return;
    }
    if (!file->writepage)
        drop_privileges(inode);
    mark_written(inode);
    fuse_reply_write(request, size);
    (void)store_settle(store); /* while the writer prepares its next; a later write reports this */
}

static void on_fallocate(fuse_req_t request, fuse_ino_t number, int mode, off_t offset, off_t size,
                         struct fuse_file_info *file)
{
    struct store *store = request_tree(request)->store;
    struct inode *inode = request_inode(request, number);
    struct content *content = &inode->content;
    int r = -EOPNOTSUPP;

    if (mode == (FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE))
        r = content_punch(store, content, (uint64_t)offset, (uint64_t)size);
    else if (mode == 0 || mode == FALLOC_FL_KEEP_SIZE)
        r = content_reserve(store, content, (uint64_t)offset, (uint64_t)size);
    if (r == 0) {
        if (mode == 0)
            content->size = MAX(content->size, (uint64_t)offset + (uint64_t)size);
        drop_privileges(inode);
        mark_written(inode);
    }
    request_finish(request, r);
}

static void on_statfs(fuse_req_t request, fuse_ino_t number)
{
    const struct tree *tree = request_tree(request);
    uint64_t quota = store_quota(tree->store);
    uint64_t free_blocks = (quota - store_used(tree->store)) / STORE_BLOCK_SIZE;

    fuse_reply_statfs(request, &(struct statvfs){ .f_bsize = STORE_BLOCK_SIZE,
                                                  .f_frsize = STORE_BLOCK_SIZE,
                                                  .f_blocks = quota / STORE_BLOCK_SIZE,
                                                  .f_bfree = free_blocks,
                                                  .f_bavail = free_blocks,
                                                  .f_files = tree->max_nodes,
                                                  .f_ffree = tree->max_nodes - tree->nodes,
                                                  .f_namemax = TREE_MAX_NAME });
}

/* A caller with no room asks for the size alone. */
static void reply_sized(fuse_req_t request, const void *bytes, size_t size, size_t room)
{
    if (room == 0)
        fuse_reply_xattr(request, size);
    else if (size > room)
        request_finish(request, -ERANGE);
    else
        fuse_reply_buf(request, bytes, size);
}

static void on_getxattr(fuse_req_t request, fuse_ino_t number, const char *name, size_t room)
{
    const struct xattr *xattr = xattr_find(request_inode(request, number), name);

    if (xattr)
        reply_sized(request, xattr->value, xattr->size, room);
    else
        request_finish(request, -ENODATA);
}

static void on_listxattr(fuse_req_t request, fuse_ino_t number, size_t room)
{
    g_autoptr(GString) names = g_string_new(NULL);

    for (const GSList *node = request_inode(request, number)->xattrs; node; node = node->next) {
        const struct xattr *xattr = node->data;

        g_string_append_len(names, xattr->name, (gssize)strlen(xattr->name) + 1);
    }
    reply_sized(request, names->str, names->len, room);
}

static void on_setxattr(fuse_req_t request, fuse_ino_t number, const char *name, const char *value,
                        size_t size, int flags)
{
    request_finish(request, xattr_set(request_tree(request), request_inode(request, number), name,
                                      value, size, flags));
}

static void on_removexattr(fuse_req_t request, fuse_ino_t number, const char *name)
{
    request_finish(request,
                   xattr_remove(request_tree(request), request_inode(request, number), name));
}

void file_requests_add(struct fuse_lowlevel_ops *ops)
{
    ops->getattr = on_getattr;
    ops->setattr = on_setattr;
    ops->open = on_open;
    ops->opendir = on_open;
    ops->read = on_read;
    ops->write = on_write;
    ops->fallocate = on_fallocate;
    ops->statfs = on_statfs;
    ops->getxattr = on_getxattr;
    ops->listxattr = on_listxattr;
    ops->setxattr = on_setxattr;
    ops->removexattr = on_removexattr;
}
