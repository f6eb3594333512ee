/* The stream of a saved state. Whatever imports must export and import again. */
#include <sys/mman.h>

#include "keys/vault/stream.h"
#include "tests/fuzz/support/input.h"

static int load(struct tree *tree, const uint8_t *bytes, size_t size)
{
    struct importer *importer = importer_new(tree);
    g_autoptr(GBytes) attachment = NULL;
    struct failure failure;
    int r = importer_write(importer, bytes, size / 2, &failure);

    r = r ?: importer_write(importer, bytes + size / 2, size - size / 2, &failure);
    r = r ?: importer_finish(importer, &attachment, &failure);
    importer_free(importer);
    return r;
}

static void check_round_trip(struct tree *tree)
{
    g_autoptr(GByteArray) stream = g_byte_array_new();
    struct checkpoint *checkpoint;

    if (checkpoint_take(tree, NULL, UINT64_MAX, &checkpoint) < 0)
        return;

    struct exporter *exporter = exporter_new(checkpoint, NULL);
    while (exporter_read(exporter, stream) > 0)
        ;
    exporter_free(exporter);
    checkpoint_unref(checkpoint);

    struct tree *copy = tree_new(tree->store);
    int r = load(copy, stream->data, stream->len);
    g_assert(r == -EDQUOT || (r == 0 && copy->nodes == tree->nodes));
    tree_free(copy);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static struct store *store;
    struct failure failure;

    if (!store && store_new(memfd_create("disk", MFD_CLOEXEC), 1 << 20, &store, &failure) < 0)
        g_error("%s", failure.message);

    struct tree *tree = tree_new(store);
    if (load(tree, bytes, size) == 0)
        check_round_trip(tree);
    tree_free(tree);
    g_assert(store_used(store) == 0);
    return 0;
}
