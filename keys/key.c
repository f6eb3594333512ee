#include "keys/key.h"

#include <limits.h>
#include <openssl/evp.h>
#include <openssl/rand.h>
#include <stdbool.h>
#include <string.h>
#include <sys/prctl.h>

#include "keys/locked.h"

enum {
    KEY_SIZE = 32,
    NONCE_SIZE = 12,
};

struct key {
    EVP_CIPHER_CTX *cipher; /* holds the schedule, in the locked heap */
    uint64_t last_nonce;
};

int key_protect_process(struct failure *failure)
{
    static bool protected;

    if (protected)
        return 0;
    /* EPERM comes from confine()'s filter, and confine() has already forbidden dumps. */
    if (prctl(PR_SET_DUMPABLE, 0) < 0 && errno != EPERM)
        return fail_errno(failure, -errno, "cannot forbid core dumps");

    int r = locked_init();
    if (r == -EBUSY)
        return fail_errno(failure, r, "OpenSSL was in use before its memory was locked");
    if (r < 0)
        return refuse(failure, 503, "host_unsupported",
                      "cannot lock the memory for the session's key (%s): raise the limit on "
                      "locked memory to 8 MiB (ulimit -l 8192, or LimitMEMLOCK=8M)",
                      strerror(-r));
    /* The host's configuration could load a provider that keeps keys elsewhere. */
    if (!OPENSSL_init_crypto(OPENSSL_INIT_NO_LOAD_CONFIG | OPENSSL_INIT_NO_ATEXIT, NULL))
        return fail_errno(failure, -EIO, "cannot start OpenSSL");
    protected = true;
    return 0;
}

static bool draw_key(struct key *key)
{
    uint8_t *bytes = OPENSSL_malloc(KEY_SIZE);

    key->cipher = EVP_CIPHER_CTX_new();

    bool drawn = bytes && key->cipher && RAND_priv_bytes(bytes, KEY_SIZE) == 1 &&
                 EVP_EncryptInit_ex2(key->cipher, EVP_aes_256_gcm(), bytes, NULL, NULL) == 1;
    OPENSSL_clear_free(bytes, KEY_SIZE);
    locked_stack_wipe();
    return drawn;
}

int key_generate(struct key **out, struct failure *failure)
{
    int r = key_protect_process(failure);

    if (r < 0)
        return r;
    if (!locked_stack_is_current())
        return fail_errno(failure, -EPERM, "a key must be made on the locked stack");

    struct key *key = OPENSSL_zalloc(sizeof(*key));
    if (!key || !draw_key(key)) {
        key_destroy(key);
        return fail_errno(failure, -EIO, "OpenSSL cannot make a key");
    }
    *out = key;
    return 0;
}

/* Runs one whole message through the cipher. The tag is written if `encrypt`, else checked. */
static int run_cipher(struct key *key, bool encrypt, const void *in, size_t size, void *out,
                      struct seal *seal)
{
    uint8_t nonce[NONCE_SIZE] = { 0 };
    OSSL_PARAM tag[] = { OSSL_PARAM_octet_string("tag", seal->tag, KEY_TAG_SIZE), OSSL_PARAM_END };
    int length;

    if (!locked_stack_is_current())
        return -EPERM;
    if (size > INT_MAX)
        return -EMSGSIZE;
    memcpy(nonce, &seal->nonce, sizeof(seal->nonce));

    bool done = EVP_CipherInit_ex2(key->cipher, NULL, NULL, nonce, encrypt, NULL) == 1 &&
                EVP_CipherUpdate(key->cipher, out, &length, in, (int)size) == 1 &&
                (encrypt || EVP_CIPHER_CTX_set_params(key->cipher, tag) == 1) &&
                EVP_CipherFinal_ex(key->cipher, out, &length) == 1 &&
                (!encrypt || EVP_CIPHER_CTX_get_params(key->cipher, tag) == 1);
    return done ? 0 : -EIO;
}

int key_seal(struct key *key, const void *plain, size_t size, void *sealed, struct seal *seal)
{
    if (key->last_nonce == UINT64_MAX)
        return -EOVERFLOW;

    struct seal fresh = { .nonce = ++key->last_nonce };
    int r = run_cipher(key, true, plain, size, sealed, &fresh);
    if (r == 0)
        *seal = fresh;
    return r;
}

int key_open(struct key *key, const void *sealed, size_t size, const struct seal *seal, void *plain)
{
    struct seal expected = *seal;
    int r = run_cipher(key, false, sealed, size, plain, &expected);

    if (r < 0)
        memset(plain, 0, size);
    return r;
}

void key_destroy(struct key *key)
{
    if (!key)
        return;
    /* The locked heap wipes all that is freed. */
    EVP_CIPHER_CTX_free(key->cipher);
    OPENSSL_free(key);
    locked_stack_wipe();
}
