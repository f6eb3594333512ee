/* A call that is served on a thread of its own, since files and the peer's socket may block. */
#pragma once

#include <stdatomic.h>

#include "common/channel.h"

struct transfer {
    json_t *args;
    int fd; /* blocking; shut down if the call is cancelled */
    atomic_bool cancelled;
    struct failure failure;

    int (*work)(struct transfer *transfer);
    struct call *call;
    json_t *result;
};

/* `work` either calls transfer_answer or returns a negative errno with `failure` filled in. */
void transfer_start(struct call *call, struct message *request,
                    int (*work)(struct transfer *transfer));

/* From the thread, which may then go on to write to `fd`. Takes `result`. */
void transfer_answer(struct transfer *transfer, json_t *result);
