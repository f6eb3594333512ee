/* Work that a second processor may help with. For one calling thread at a time. */
#pragma once

enum {
    TANDEM_LANES = 2
};

/* It takes pieces of shared work until none is left. */
typedef void tandem_work(int lane, void *user);

/* Runs lane 0 here, and lane 1 on another processor if one is free before that has returned. */
void tandem_run(tandem_work *work, void *user);
