/* An AES-256-GCM key that exists only in this process's locked memory. It has no getter. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "common/failure.h"

enum {
    KEY_TAG_SIZE = 16
};

/* What opens one piece of ciphertext, besides the key. */
struct seal {
    uint64_t nonce;
    uint8_t tag[KEY_TAG_SIZE];
};

struct key;

/* Makes the process non-dumpable, locks the main thread's stack, and gives OpenSSL a locked heap
 * of 4 MiB. Call it on the main thread, before anything else uses OpenSSL. Keys then work on the
 * main thread alone, and give -EPERM on any other. A second call does nothing. */
int key_protect_process(struct failure *failure);

/* A fresh random key. Calls key_protect_process. Works before and after confine(). */
int key_generate(struct key **out, struct failure *failure);

/* Encrypts `size` bytes under a nonce that this key never used. `sealed` may be `plain`. */
int key_seal(struct key *key, const void *plain, size_t size, void *sealed, struct seal *seal);

/* Decrypts `size` bytes. -EIO if the tag fails; `plain` is then zeroed. `plain` may be `sealed`. */
int key_open(struct key *key, const void *sealed, size_t size, const struct seal *seal,
             void *plain);

/* Wipes the key, its schedule, and the stack on which it was used. Takes NULL. */
void key_destroy(struct key *key);
