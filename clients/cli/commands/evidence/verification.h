/* Judges a receipt or a kept record, for `verify` and `replay`. */
#pragma once

#include "clients/cli/shell/command.h"
#include "keys/evidence/check.h"

/* Starts as { .fd = -1 }. */
struct verification {
    char *path;
    int fd;
    bool is_record;
    struct survey survey; /* its problems are faults of the file itself */
    char *key_source;     /* in words */
    char *key_fingerprint;
    json_t *payload;      /* only if the trusted key signed it */
    struct failure doubt; /* if there is no payload, why */
};

/* Opens the invocation's FILE or ID and checks it. Fails only if it cannot be judged. */
int verification_run(struct verification *verification, struct invocation *invocation,
                     struct failure *failure);

void verification_clear(struct verification *verification);
#define AUTO_VERIFICATION __attribute__((cleanup(verification_clear)))
