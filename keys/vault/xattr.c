#include "keys/vault/xattr.h"

#include <string.h>
#include <sys/xattr.h>

static struct xattr *xattr_new(const char *name, const void *value, size_t size)
{
    size_t name_size = strlen(name) + 1;
    struct xattr *xattr = g_malloc(sizeof(*xattr) + size + name_size);

    xattr->size = size;
    xattr->name = memcpy(xattr->value + size, name, name_size);
    if (size > 0)
        memcpy(xattr->value, value, size);
    return xattr;
}

struct xattr *xattr_copy(const struct xattr *xattr)
{
    return xattr_new(xattr->name, xattr->value, xattr->size);
}

const struct xattr *xattr_find(const struct inode *inode, const char *name)
{
    for (const GSList *node = inode->xattrs; node; node = node->next) {
        const struct xattr *xattr = node->data;

        if (strcmp(xattr->name, name) == 0)
            return xattr;
    }
    return NULL;
}

static void discard(struct tree *tree, struct inode *inode, const struct xattr *xattr)
{
    tree->text_bytes -= xattr_memory(xattr);
    inode->xattrs = g_slist_remove(inode->xattrs, xattr);
    g_free((void *)xattr);
}

int xattr_set(struct tree *tree, struct inode *inode, const char *name, const void *value,
              size_t size, int flags)
{
    const struct xattr *old = xattr_find(inode, name);

    if (!g_str_has_prefix(name, "user."))
        return -EOPNOTSUPP;
    if (strcmp(name, "user.") == 0)
        return -EINVAL;
    if (strlen(name) > XATTR_MAX_NAME || size > XATTR_MAX_VALUE)
        return -ERANGE;
    if (old && flags & XATTR_CREATE)
        return -EEXIST;
    if (!old && flags & XATTR_REPLACE)
        return -ENODATA;
    if (!old && g_slist_length(inode->xattrs) >= XATTR_MAX_COUNT)
        return -EDQUOT;

    g_autofree struct xattr *xattr = xattr_new(name, value, size);
    uint64_t room = tree->max_text_bytes - tree->text_bytes + (old ? xattr_memory(old) : 0);
    if (xattr_memory(xattr) > room)
        return -EDQUOT;
    if (old)
        discard(tree, inode, old);
    tree->text_bytes += xattr_memory(xattr);
    inode->xattrs = g_slist_append(inode->xattrs, g_steal_pointer(&xattr));
    inode->ctime = tree_now();
    return 0;
}

int xattr_remove(struct tree *tree, struct inode *inode, const char *name)
{
    const struct xattr *xattr = xattr_find(inode, name);

    if (!xattr)
        return -ENODATA;
    discard(tree, inode, xattr);
    inode->ctime = tree_now();
    return 0;
}
