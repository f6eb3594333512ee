/* A program that the desktop runs, and its last words, which explain why it ended. */
#pragma once

#include <glib.h>

#include "guest-agent/inner/inner.h"

struct child {
    pid_t pid;     /* 0 unless it runs */
    int exit_code; /* 128 + N after signal N */
    int errors_fd;
    guint errors_watch;
    GString *errors; /* the end of its standard error */
};

/* Both fill in descriptor 2 themselves, and wake the tasks when the program ends. `child` starts
 * zeroed, lives as long as the process, and may be used again once its program has ended. */
int child_start(struct child *child, struct spawn spawn);
int child_start_inner(struct child *child, struct inner inner);

void child_kill(const struct child *child);

/* Such as "exit code 1: cannot open display", short enough for an error message. */
char *child_explain(const struct child *child);
