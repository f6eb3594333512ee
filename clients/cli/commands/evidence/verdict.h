/* Judges a receipt or a kept record, for `verify` and `replay`. */
#pragma once

#include "clients/cli/shell/command.h"
#include "keys/evidence/check.h"

/* Starts as { .fd = -1 }. */
struct verdict {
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
int verdict_reach(struct verdict *verdict, struct invocation *invocation, struct failure *failure);

void verdict_clear(struct verdict *verdict);
#define AUTO_VERDICT __attribute__((cleanup(verdict_clear)))
