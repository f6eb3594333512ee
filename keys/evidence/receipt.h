/* Receipts: the host's signed statement of how a session ended. docs/evidence.md has the format. */
#pragma once

#include <glib.h>

#include "common/failure.h"

#define SIGNING_KEY_FILE "signing-key.pem"

/* The public half of the state folder's Ed25519 key, as PEM. The key is made on first use, safely
 * among racing processes. NULL on failure. */
char *receipt_public_key(int state_fd, struct failure *failure);

/* {"payload", "signature"}, both base64. `payload` is lent; the signed copy also names the key, in
 * "signer". NULL on failure. */
json_t *receipt_sign(int state_fd, const json_t *payload, struct failure *failure);

/* The payload, if `key_pem` (a public or a private key) signed it. Else NULL, and `failure` says
 * what is wrong. */
json_t *receipt_verify(const json_t *receipt, const char *key_pem, struct failure *failure);

/* The payload, unchecked. NULL if there is none. */
json_t *receipt_peek(const json_t *receipt);

/* SHA-256, in hexadecimal, of the key's public half in DER. NULL if it is no Ed25519 key. */
char *receipt_key_fingerprint(const char *key_pem);

/* SHA-256, in hexadecimal, of `spec` as compact JSON with sorted keys. Pass the spec of the `open`
 * event, which has no secrets' values, so that whoever holds the log can check it. */
char *receipt_policy_hash(const json_t *spec);
