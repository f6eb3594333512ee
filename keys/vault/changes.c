#include "keys/vault/changes.h"

#include <string.h>

#include "common/text.h"

enum {
    MAX_PATH = 1024 /* a longer one is cut */
};

struct change {
    char *path;
    const struct inode *inode;
};

static struct inode *find_folder(const struct tree *tree, const char *path)
{
    g_auto(GStrv) names = g_strsplit(path, "/", -1);
    struct inode *inode = tree->root;

    for (char **name = names; *name && inode; name++)
        if (**name)
            inode = tree_lookup(inode, *name);
    return inode;
}

static const char *kind_of(const struct inode *inode)
{
    if (S_ISCHR(inode->mode))
        return "deleted";
    return inode->folder ? "directory" : inode->target ? "link" : "file";
}

static int compare_paths(const void *one, const void *other)
{
    return strcmp(((const struct change *)one)->path, ((const struct change *)other)->path);
}

json_t *changes_list(const struct tree *tree, const char *under, size_t limit)
{
    struct inode *top = find_folder(tree, under);
    g_autoptr(GArray) items = top ? tree_list(top) : NULL;
    size_t total = items ? items->len - 1 : 0, count = MIN(total, limit);
    g_autofree struct change *changes = g_new0(struct change, count + 1);
    json_t *files = json_array();

    for (size_t i = 1; i <= count; i++) {
        const struct item *item = &g_array_index(items, struct item, i);
        g_autofree char *path =
            item->parent == 0 ? g_strdup(item->name)
                              : g_strconcat(changes[item->parent].path, "/", item->name, NULL);

        changes[i] = (struct change){ text_cut(path, MAX_PATH), item->inode };
    }
    qsort(changes + 1, count, sizeof(*changes), compare_paths);
    for (size_t i = 1; i <= count; i++) {
        json_array_append_new(files,
                              json_pack("{s:o, s:s, s:I}", "path", text_json(changes[i].path),
                                        "kind", kind_of(changes[i].inode), "size",
                                        (json_int_t)changes[i].inode->content.size));
        g_free(changes[i].path);
    }
    return json_pack("{s:o, s:I}", "files", files, "total", (json_int_t)total);
}
