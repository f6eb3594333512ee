/* What the commands print. Text from a guest or a page never reaches a terminal as it is. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "common/failure.h"

/* One line, with its control characters escaped: on standard output, or on standard error. */
void say(const char *format, ...) PRINTF(1, 2);
void remark(const char *format, ...) PRINTF(1, 2);

void say_json(const json_t *json);

/* A command's last step under --json. NULL, from a call that failed, gives -EIO. */
int finish_with_json(const json_t *reply);

/* Passes bytes to a descriptor: exactly, unless it is a terminal. Starts as { fd }. */
struct passage {
    int fd;
    char unfinished[4]; /* the start of a character that the last write cut */
    size_t unfinished_size;
};

int passage_write(struct passage *passage, const void *data, size_t size);

/* A line on standard error that shows a transfer, if that is a terminal. */
struct progress {
    const char *name;
    int64_t total; /* 0 if unknown */
    int64_t done;
    int64_t shown_ms;
};

void progress_add(struct progress *progress, size_t size);
void progress_end(struct progress *progress);

/* "45s", "12m" or "3h05m" */
char *format_duration(int64_t seconds);

/* A value on one line: a string as it is, an array as its items with spaces between. */
char *format_value(const json_t *value);
