/* An error on its way to a user: the API's status, code and message. */
#pragma once

#include <jansson.h>

#include "common/scope.h"

struct failure {
    int status;
    char code[48];
    char message[1024]; /* what was wrong and what to do */
};

void failure_set(struct failure *failure, int status, const char *code, const char *format, ...)
    PRINTF(4, 5);

/* Fills `failure` and yields -EINVAL: `return refuse(failure, 400, "unknown_key", ...);` */
#define refuse(failure, ...) (failure_set(failure, __VA_ARGS__), -EINVAL)

/* A 500 "internal" whose message ends with the text of the negative errno. Returns `error`. */
int fail_errno(struct failure *failure, int error, const char *format, ...) PRINTF(3, 4);

/* {"code", "message"}, as the API shows it. */
json_t *failure_json(const struct failure *failure);

/* Write and read {"status", "code", "message"}. The peer may not be trusted. */
json_t *failure_for_peer(const struct failure *failure);
void failure_from_json(struct failure *failure, const json_t *json);
