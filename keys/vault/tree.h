/* The vault's inodes and names. They exist in memory alone.
 *
 * The kernel has checked permissions and the kinds of a rename's ends before a call arrives here.
 * A limit that is reached gives -EDQUOT. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/stat.h>

#include "keys/vault/content.h"

enum {
    TREE_ROOT = 1,         /* the root's number */
    TREE_FIRST_COOKIE = 3, /* after those of "." and ".." */
    TREE_MAX_NAME = 255,
    TREE_MAX_TARGET = 4095,
};

struct xattr {
    size_t size;
    const char *name;
    uint8_t value[];
};

/* Bytes of memory that it takes. */
size_t xattr_memory(const struct xattr *xattr);

struct inode {
    uint64_t number;  /* never used twice */
    uint64_t lookups; /* the kernel's references, which keep an unlinked file alive */
    mode_t mode;
    uid_t uid;
    gid_t gid;
    uint32_t links;
    struct timespec atime, mtime, ctime;
    GSList *xattrs;         /* of struct xattr */
    struct content content; /* of a regular file */
    char *target;           /* of a symbolic link */
    struct folder *folder;  /* of a directory */
};

struct entry {
    struct inode *inode;
    uint64_t cookie;        /* its place in a listing, whatever else comes and goes */
    bool replaced_whiteout; /* by a directory, which thus hides one of a lower layer */
    char name[];
};

struct folder {
    GTree *by_name, *by_cookie; /* both of struct entry */
    uint64_t next_cookie;
    uint64_t parent; /* its number */
};

struct tree {
    struct store *store;
    struct inode *root;
    GHashTable *inodes; /* by number */
    uint64_t last_number;
    uint64_t nodes, max_nodes;           /* inodes, and names beyond an inode's first */
    uint64_t text_bytes, max_text_bytes; /* extended attributes and targets of links */
};

/* What a new inode is. The only device is the overlay's whiteout, a character device 0:0. */
struct shape {
    mode_t mode;
    uid_t uid;
    gid_t gid;
    const char *target;
};

/* Borrows `store`, whose quota also sets the tree's limits. */
struct tree *tree_new(struct store *store);
void tree_free(struct tree *tree);

/* NULL if there is none. */
struct inode *tree_inode(const struct tree *tree, uint64_t number);
struct inode *tree_lookup(const struct inode *parent, const char *name);

int tree_create(struct tree *tree, struct inode *parent, const char *name,
                const struct shape *shape, struct inode **out);
int tree_link(struct tree *tree, struct inode *parent, const char *name, struct inode *inode);
/* Removes a name of any kind; -ENOTEMPTY for a directory with entries. */
int tree_remove(struct tree *tree, struct inode *parent, const char *name);

/* renameat2. A whiteout that it leaves has the owner of `parent`. */
int tree_rename(struct tree *tree, struct inode *parent, const char *name, struct inode *new_parent,
                const char *new_name, unsigned flags);

/* Drops `count` of the kernel's references, and the inode if nothing else holds it. */
void tree_forget(struct tree *tree, struct inode *inode, uint64_t count);

/* Gives every inode this owner. */
void tree_set_owner(struct tree *tree, uid_t uid, gid_t gid);

/* One name in a listing of a whole subtree. */
struct item {
    size_t parent; /* an index in the same listing */
    const char *name;
    struct inode *inode;
};

/* An array of struct item: `top` itself, with an empty name, then all below it, level by level.
 * It borrows from the tree, and lasts until that changes. */
GArray *tree_list(struct inode *top);

struct timespec tree_now(void);
struct stat inode_stat(const struct inode *inode);
