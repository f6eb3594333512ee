#include "tests/unit/unit.h"

#include <glib.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "keys/store.h"

enum {
    BLOCK = STORE_BLOCK_SIZE,
    QUOTA_BLOCKS = 200,
};

static struct store *store;
static int disk; /* the store's file, as the host sees it */

static int open_store(void **state)
{
    struct failure failure;

    disk = memfd_create("disk", MFD_CLOEXEC);
    return store_new(dup(disk), QUOTA_BLOCKS * BLOCK, &store, &failure);
}

static int close_store(void **state)
{
    store_free(store);
    return close(disk);
}

static int put(block_id *ids, size_t count, int letter)
{
    g_autofree char *data = g_strnfill(count * BLOCK, (char)letter);

    return store_write(store, ids, count, data);
}

static void assert_holds(block_id id, int result, int letter)
{
    char got[BLOCK], expected[BLOCK];

    memset(expected, letter, BLOCK);
    assert_int_equal(store_read(store, &id, 1, got), result);
    assert_memory_equal(got, expected, BLOCK);
}

static void peek(block_id id, char out[static BLOCK])
{
    assert_int_equal(pread(disk, out, BLOCK, (off_t)(id - 1) * BLOCK), BLOCK);
}

static void poke(block_id id, const char bytes[static BLOCK])
{
    assert_int_equal(pwrite(disk, bytes, BLOCK, (off_t)(id - 1) * BLOCK), BLOCK);
}

static void scattered_blocks_and_holes_read_back(void **state)
{
    static char data[150 * BLOCK], got[150 * BLOCK];
    block_id old[100] = { 0 }, ids[150] = { 0 };

    assert_int_equal(put(old, 100, 'a'), 0);
    for (size_t i = 0; i < 100; i++)
        if (i % 3 != 0)
            store_unref(store, old[i]);
    for (size_t i = 0; i < sizeof(data); i++)
        data[i] = (char)(i % 251);
    assert_int_equal(store_write(store, ids, 150, data), 0);
    ids[70] = 0;
    memset(data + 70 * BLOCK, 0, BLOCK);
    assert_int_equal(store_read(store, ids, 150, got), 0);
    assert_memory_equal(got, data, sizeof(data));
    assert_holds(old[99], 0, 'a');
}

static void a_flipped_block_gives_eio(void **state)
{
    block_id ids[2] = { 0 };
    char sealed[BLOCK];

    assert_int_equal(put(ids, 2, 'a'), 0);
    peek(ids[0], sealed);
    sealed[BLOCK - 1] ^= 1;
    poke(ids[0], sealed);
    assert_holds(ids[0], -EIO, 0);
    assert_holds(ids[1], 0, 'a');
}

static void swapped_blocks_give_eio(void **state)
{
    block_id ids[2] = { 0 };
    char first[BLOCK], second[BLOCK];

    assert_int_equal(put(ids, 2, 'a'), 0);
    peek(ids[0], first);
    peek(ids[1], second);
    poke(ids[0], second);
    poke(ids[1], first);
    assert_holds(ids[0], -EIO, 0);
    assert_holds(ids[1], -EIO, 0);
}

static void a_zeroed_or_missing_block_gives_eio(void **state)
{
    block_id ids[2] = { 0 };

    assert_int_equal(put(ids, 2, 'a'), 0);
    poke(ids[0], (char[BLOCK]){ 0 });
    assert_int_equal(ftruncate(disk, BLOCK + 1), 0);
    assert_holds(ids[0], -EIO, 0);
    assert_holds(ids[1], -EIO, 0);
}

static void a_rolled_back_block_gives_eio(void **state)
{
    block_id id = 0;
    char old[BLOCK];

    assert_int_equal(put(&id, 1, 'a'), 0);
    block_id first_place = id;
    peek(id, old);
    do
        assert_int_equal(put(&id, 1, 'b'), 0);
    while (id != first_place);
    poke(id, old);
    assert_holds(id, -EIO, 0);
}

static void rewriting_never_repeats_a_ciphertext_or_grows_the_file(void **state)
{
    g_autoptr(GHashTable) seen =
        g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL);
    block_id id = 0;
    char sealed[BLOCK];

    for (int i = 0; i < 5000; i++) {
        assert_int_equal(put(&id, 1, 'a'), 0);
        peek(id, sealed);
        assert_true(g_hash_table_add(seen, g_bytes_new(sealed, 32)));
    }
    assert_int_equal(lseek(disk, 0, SEEK_END), 2 * BLOCK);
}

static void a_full_quota_refuses_growth_alone(void **state)
{
    block_id ids[QUOTA_BLOCKS + 1] = { 0 };

    assert_int_equal(put(ids, QUOTA_BLOCKS, 'a'), 0);
    assert_int_equal(put(ids, QUOTA_BLOCKS + 1, 'b'), -EDQUOT);
    assert_int_equal(store_charge(store, 1), -EDQUOT);
    assert_holds(ids[0], 0, 'a');
    assert_int_equal(put(ids, QUOTA_BLOCKS, 'c'), 0);
    assert_holds(ids[0], 0, 'c');
    store_unref(store, ids[0]);
    assert_int_equal(put(ids + QUOTA_BLOCKS, 1, 'd'), 0);
}

static void a_shared_block_outlives_a_write(void **state)
{
    block_id id = 0;

    assert_int_equal(put(&id, 1, 'a'), 0);
    block_id shared = id;
    store_ref(store, shared);
    assert_int_equal(store_used(store), BLOCK);
    assert_int_equal(put(&id, 1, 'b'), 0);
    assert_int_equal(store_used(store), 2 * BLOCK);
    assert_holds(shared, 0, 'a');
    assert_holds(id, 0, 'b');
}

static void a_write_that_the_host_cuts_short_loses_nothing(void **state)
{
    block_id ids[4] = { 0 };
    struct rlimit usual;

    assert_int_equal(put(ids, 4, 'a'), 0);
    (void)signal(SIGXFSZ, SIG_IGN);
    getrlimit(RLIMIT_FSIZE, &usual);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){ 5 * BLOCK + 100, usual.rlim_max });
    int r = put(ids, 4, 'b');
    setrlimit(RLIMIT_FSIZE, &usual);

    assert_int_equal(r, -EIO);
    assert_int_equal(store_used(store), 4 * BLOCK);
    for (size_t i = 0; i < 4; i++)
        assert_holds(ids[i], 0, 'a');
    assert_int_equal(put(ids, 4, 'b'), 0);
    assert_holds(ids[3], 0, 'b');
}

static void an_accepted_write_is_sealed_when_it_is_settled(void **state)
{
    g_autofree char *data = g_strnfill(QUOTA_BLOCKS * BLOCK, 'a');
    block_id ids[QUOTA_BLOCKS + 1] = { 0 };
    char sealed[BLOCK];

    assert_int_equal(store_accept(store, ids, QUOTA_BLOCKS, data), 0);
    assert_int_equal(store_accept(store, ids + QUOTA_BLOCKS, 1, data), -EDQUOT);
    assert_int_equal(store_accept(store, ids, QUOTA_BLOCKS, data), 0);
    assert_int_equal(store_settle(store), 0);
    peek(ids[QUOTA_BLOCKS - 1], sealed);
    assert_memory_not_equal(sealed, data, BLOCK);
    memset(data, 'x', QUOTA_BLOCKS * BLOCK);
    assert_holds(ids[QUOTA_BLOCKS - 1], 0, 'a');
    assert_int_equal(store_used(store), QUOTA_BLOCKS * BLOCK);
}

static void an_accepted_write_that_the_host_refuses_is_kept_and_fails_the_next(void **state)
{
    g_autofree char *data = g_strnfill(4 * BLOCK, 'a');
    block_id ids[4] = { 0 }, next = 0;
    struct rlimit usual;

    assert_int_equal(store_accept(store, ids, 4, data), 0);
    (void)signal(SIGXFSZ, SIG_IGN);
    getrlimit(RLIMIT_FSIZE, &usual);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){ BLOCK + 100, usual.rlim_max });
    int settled = store_settle(store);
    memset(data, 'x', 4 * BLOCK);
    int accepted = store_accept(store, &next, 1, data);
    setrlimit(RLIMIT_FSIZE, &usual);

    assert_int_equal(settled, -EIO);
    assert_int_equal(accepted, -EIO);
    assert_holds(ids[3], 0, 'a');
    store_unref(store, ids[0]);
    assert_int_equal(put(&next, 1, 'b'), 0);
    assert_holds(next, 0, 'b');
    assert_holds(ids[3], 0, 'a');
    assert_int_equal(store_used(store), 4 * BLOCK);
}

static void a_refused_write_fails_no_other_once_its_blocks_are_dropped(void **state)
{
    g_autofree char *data = g_strnfill(4 * BLOCK, 'a');
    block_id ids[4] = { 0 }, next = 0;
    struct rlimit usual;

    assert_int_equal(store_accept(store, ids, 4, data), 0);
    (void)signal(SIGXFSZ, SIG_IGN);
    getrlimit(RLIMIT_FSIZE, &usual);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){ BLOCK + 100, usual.rlim_max });
    int settled = store_settle(store);
    for (size_t i = 0; i < G_N_ELEMENTS(ids); i++)
        store_unref(store, ids[i]);
    int written = put(&next, 1, 'b');
    setrlimit(RLIMIT_FSIZE, &usual);

    assert_int_equal(settled, -EIO);
    assert_int_equal(written, 0);
    assert_holds(next, 0, 'b');
    assert_int_equal(store_used(store), BLOCK);
}

static void nothing_opens_once_the_key_is_destroyed(void **state)
{
    block_id id = 0;

    assert_int_equal(put(&id, 1, 'a'), 0);
    store_destroy_key(store);
    assert_holds(id, -EIO, 0);
    assert_int_equal(put(&id, 1, 'b'), -EIO);
}

#define STORE_TEST(name) cmocka_unit_test_setup_teardown(name, open_store, close_store)

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORE_TEST(scattered_blocks_and_holes_read_back),
        STORE_TEST(a_flipped_block_gives_eio),
        STORE_TEST(swapped_blocks_give_eio),
        STORE_TEST(a_zeroed_or_missing_block_gives_eio),
        STORE_TEST(a_rolled_back_block_gives_eio),
        STORE_TEST(rewriting_never_repeats_a_ciphertext_or_grows_the_file),
        STORE_TEST(a_full_quota_refuses_growth_alone),
        STORE_TEST(a_shared_block_outlives_a_write),
        STORE_TEST(a_write_that_the_host_cuts_short_loses_nothing),
        STORE_TEST(an_accepted_write_is_sealed_when_it_is_settled),
        STORE_TEST(an_accepted_write_that_the_host_refuses_is_kept_and_fails_the_next),
        STORE_TEST(a_refused_write_fails_no_other_once_its_blocks_are_dropped),
        STORE_TEST(nothing_opens_once_the_key_is_destroyed),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
