/* The age public keys that a record is sealed to. */
#pragma once

#include "common/failure.h"

enum {
    RECIPIENTS_MAX = 16
};

/* Accepts an array of 1 to RECIPIENTS_MAX X25519 recipients ("age1…"), and checks that age is
 * installed. `place` starts the message, as in "keep.recipients". */
int recipients_validate(const json_t *recipients, const char *place, struct failure *failure);
