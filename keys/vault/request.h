/* What the handlers of FUSE requests share. */
#pragma once

#include <fuse_lowlevel.h>

#include "keys/vault/tree.h"

/* Every change comes through the one mount, so what the kernel caches is never stale. */
#define CACHE_SECONDS (365.0 * 24 * 3600)

/* Each fills in its part of the table. */
void name_requests_add(struct fuse_lowlevel_ops *ops);
void file_requests_add(struct fuse_lowlevel_ops *ops);

static inline struct tree *request_tree(fuse_req_t request)
{
    return fuse_req_userdata(request);
}

/* The kernel names only inodes that it has looked up and not forgotten, and those are kept. */
static inline struct inode *request_inode(fuse_req_t request, fuse_ino_t number)
{
    struct inode *inode = tree_inode(request_tree(request), number);

    g_assert(inode);
    return inode;
}

/* Answers with 0 or a negative errno. Programs know a full disk better than a full quota. */
static inline void request_finish(fuse_req_t request, int r)
{
    fuse_reply_err(request, r == -EDQUOT ? ENOSPC : -r);
}
