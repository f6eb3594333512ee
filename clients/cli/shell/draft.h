/* Files that the commands save. */
#pragma once

#include "clients/cli/shell/output.h"

/* A name for a new file in the current folder. */
char *unused_name(const char *session, const char *extension);

/* A file that appears, whole, only at draft_commit. "-" is standard output. */
struct draft {
    struct passage passage;
    char *path;
    char *temporary;
};

int draft_open(struct draft *draft, const char *path, struct failure *failure);
int draft_write(struct draft *draft, const void *data, size_t size, struct failure *failure);
int draft_commit(struct draft *draft, struct failure *failure);
void draft_clear(struct draft *draft);
#define AUTO_DRAFT __attribute__((cleanup(draft_clear)))

/* All three steps. */
int save_file(const char *path, const void *data, size_t size, struct failure *failure);
