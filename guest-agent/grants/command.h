/* The arguments of `exec`, checked. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/failure.h"

struct command {
    json_t *launch; /* {argv, env, cwd, stop_others}, for guest-runner */
    int stdin_fd;
    int64_t timeout_ms;
    size_t max_output; /* for each of the two streams, unless they are streamed */
    bool base64;
    bool display;
};

/* On success, the caller owns `launch` and `stdin_fd`. */
int command_read(json_t *args, struct command *command, struct failure *failure);
