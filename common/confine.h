/* How a program under the keeper gives up all that it does not need. */
#pragma once

#include "common/failure.h"

struct confinement {
    /* NULL-ended; files and folders that stay readable. One that is absent is passed over. */
    const char *const *readable;
    /* NULL-ended; system calls beyond those for memory, threads, time and open descriptors. */
    const char *const *system_calls;
    /* NULL-ended; programs, and their loader's folder, that can be run if the calls allow it. */
    const char *const *executable;
};

/* Makes the process non-dumpable, then applies no-new-privileges, Landlock and seccomp. Call it
 * before the first thread starts. Any other system call then fails with EPERM. */
int confine(const struct confinement *confinement, struct failure *failure);
