/* Runs the stock age program. */
#pragma once

#include <glib.h>
#include <sys/types.h>

#include "common/failure.h"

/* The absolute path of "age" or "age-keygen". NULL, with the remedy in `failure`, if absent. */
char *age_find(const char *name, struct failure *failure);

/* What one run does: it opens if it has an `identity`, and else seals. */
struct age_options {
    const char *identity;     /* the content of an identity file */
    const json_t *recipients; /* a validated array */
    uid_t uid;                /* 0 keeps our own */
};

/* How age's complaints name the identity. */
#define AGE_IDENTITY_PATH "/dev/fd/3"

/* Starts age on lent descriptors; `errors` may be -1. Returns its pid, or a negative errno. */
pid_t age_start(const struct age_options *options, int in, int out, int errors,
                struct failure *failure);

/* Runs it on bytes in memory, and waits. */
int age_run(const struct age_options *options, GBytes *input, GBytes **output,
            struct failure *failure);
