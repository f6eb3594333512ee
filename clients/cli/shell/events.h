/* The audit log, for people. */
#pragma once

#include <stdbool.h>

#include "common/failure.h"

struct event_style {
    bool json; /* the lines as they are, so that their hashes hold */
    bool all;  /* also allowed requests and steps */
};

/* Prints one line of the log. A client_line_handler, whose `style` is a struct event_style. */
int events_print(const char *line, void *style, struct failure *failure);
