/* Extended attributes, in the `user.` namespace alone: any other gives -EOPNOTSUPP. */
#pragma once

#include "keys/vault/tree.h"

enum {
    XATTR_MAX_NAME = 255,
    XATTR_MAX_VALUE = 65536,
    XATTR_MAX_COUNT = 255, /* on one inode, so that their names always fit one listing */
};

/* NULL if there is none. */
const struct xattr *xattr_find(const struct inode *inode, const char *name);

/* `flags` are those of setxattr. -EDQUOT past the tree's or the inode's limit. */
int xattr_set(struct tree *tree, struct inode *inode, const char *name, const void *value,
              size_t size, int flags);
int xattr_remove(struct tree *tree, struct inode *inode, const char *name);

/* A copy, to be freed with g_free, that counts against no limit. */
struct xattr *xattr_copy(const struct xattr *xattr);
