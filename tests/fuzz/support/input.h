/* What every target shares: a reader of the fuzzer's bytes, and checks. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "common/failure.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

/* Past its end it gives zeros and empty texts. */
struct input {
    const uint8_t *at;
    size_t left;
};

uint8_t input_byte(struct input *input);
struct input input_take(struct input *input, size_t size);
/* Up to the next line feed, which is dropped. */
struct input input_line(struct input *input);
char *input_text(struct input *input);
/* The next line as the API reads a body; NULL if it is not JSON. */
json_t *input_json(struct input *input);

bool bytes_hold(const void *bytes, size_t size, const char *text);

/* A refusal must blame the sender, and be text that can be sent as JSON. */
void check_refusal(const struct failure *failure);
void check_same_json(const json_t *one, const json_t *other);

/* The number of open descriptors, to show a leak. */
int count_descriptors(void);
