#include "tests/unit/unit.h"

#include <glib.h>
#include <openssl/crypto.h>
#include <string.h>
#include <sys/prctl.h>

#include "keys/key.h"
#include "keys/locked.h"

static const char text[] = "the shop's password is swordfish";
static const char zeros[sizeof(text)];

static int make_key(void **state)
{
    struct failure failure;

    return key_generate((struct key **)state, &failure);
}

static int destroy_key(void **state)
{
    key_destroy(*state);
    return 0;
}

static void what_is_sealed_opens_in_place(void **state)
{
    char buffer[sizeof(text)];
    struct seal seal;

    assert_int_equal(key_seal(*state, text, sizeof(text), buffer, &seal), 0);
    assert_null(memmem(buffer, sizeof(buffer), "swordfish", 9));
    assert_int_equal(key_open(*state, buffer, sizeof(buffer), &seal, buffer), 0);
    assert_string_equal(buffer, text);
}

static void any_flipped_bit_is_refused_and_yields_nothing(void **state)
{
    struct {
        struct seal seal;
        char bytes[32];
    } sealed;
    uint8_t *all = (uint8_t *)&sealed;
    char plain[32];

    assert_int_equal(key_seal(*state, text, 32, sealed.bytes, &sealed.seal), 0);
    for (size_t bit = 0; bit < sizeof(sealed) * 8; bit++) {
        all[bit / 8] ^= 1 << bit % 8;
        assert_int_equal(key_open(*state, sealed.bytes, 32, &sealed.seal, plain), -EIO);
        assert_memory_equal(plain, zeros, 32);
        all[bit / 8] ^= 1 << bit % 8;
    }
    assert_int_equal(key_open(*state, sealed.bytes, 32, &sealed.seal, plain), 0);
}

static void another_key_opens_nothing(void **state)
{
    char buffer[sizeof(text)];
    struct seal seal;
    void *other;

    assert_int_equal(make_key(&other), 0);
    assert_int_equal(key_seal(*state, text, sizeof(text), buffer, &seal), 0);
    assert_int_equal(key_open(other, buffer, sizeof(buffer), &seal, buffer), -EIO);
    key_destroy(other);
}

/* Under a repeated nonce the same text would give the same ciphertext. */
static void no_nonce_repeats(void **state)
{
    g_autoptr(GHashTable) seen =
        g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL);
    char buffer[sizeof(text)];
    struct seal seal = { 0 };

    for (int i = 0; i < 100000; i++) {
        uint64_t last = seal.nonce;

        assert_int_equal(key_seal(*state, text, sizeof(text), buffer, &seal), 0);
        assert_true(seal.nonce > last);
        assert_true(g_hash_table_add(seen, g_bytes_new(buffer, sizeof(buffer))));
        assert_int_equal(key_open(*state, buffer, sizeof(buffer), &seal, buffer), 0);
    }
}

static void *seal_something(void *key)
{
    char buffer[sizeof(text)];
    struct seal seal;

    return GINT_TO_POINTER(key_seal(key, text, sizeof(text), buffer, &seal));
}

static void a_key_does_not_work_on_an_unlocked_stack(void **state)
{
    void *result = g_thread_join(g_thread_new("unlocked", seal_something, *state));

    assert_int_equal(GPOINTER_TO_INT(result), -EPERM);
}

static void the_process_cannot_be_dumped(void **state)
{
    assert_int_equal(prctl(PR_GET_DUMPABLE), 0);
}

static void the_locked_heap_wipes_and_never_spills(void **state)
{
    char *first = OPENSSL_strdup(text);
    char *moved = OPENSSL_realloc(first, 5000);

    assert_string_equal(moved, text);
    assert_memory_equal(first, zeros, sizeof(zeros));
    OPENSSL_free(moved);
    assert_null(OPENSSL_malloc(LOCKED_HEAP_SIZE));
}

#define KEY_TEST(name) cmocka_unit_test_setup_teardown(name, make_key, destroy_key)

int main(void)
{
    const struct CMUnitTest tests[] = {
        KEY_TEST(what_is_sealed_opens_in_place),
        KEY_TEST(any_flipped_bit_is_refused_and_yields_nothing),
        KEY_TEST(another_key_opens_nothing),
        KEY_TEST(no_nonce_repeats),
        KEY_TEST(a_key_does_not_work_on_an_unlocked_stack),
        KEY_TEST(the_process_cannot_be_dumped),
        KEY_TEST(the_locked_heap_wipes_and_never_spills),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
