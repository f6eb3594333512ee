/* A kept record: STATE/records/ID.tar, which holds a header, a hash chain of age files and, last,
 * the receipt. docs/evidence.md has the format. */
#pragma once

#include <glib.h>

#include "common/failure.h"

#define KEPT_FOLDER "records"
#define KEPT_HEADER "mayfly.json"
#define KEPT_RECEIPT "receipt.json"

enum {
    KEPT_VERSION = 1,
    KEPT_HASH_LENGTH = 64,
    KEPT_MAX_MEMBER = 128 << 20,
};

/* For a keeper that ended without record_finish: cuts a half-written segment off the kept record,
 * if there is one, and returns the summary for the receipt. Never NULL. */
json_t *kept_recover(int state_fd, const char *id);

/* Ends the kept record with `receipt`, in place of any earlier one. 0 also if none was kept. */
int kept_append_receipt(int state_fd, const char *id, const json_t *receipt);

/* "records/ID.tar" */
char *kept_path(const char *id);

/* The end of a record that is being written. */
struct kept_writer {
    int fd; /* lent */
    off_t end;
    int64_t segments;
    char head[KEPT_HASH_LENGTH + 1];
};

/* After each of these the file is a whole tar archive, and on the disk. */
int kept_begin(struct kept_writer *writer, int fd, const char *id);
int kept_append_segment(struct kept_writer *writer, GBytes *sealed);

/* The link that follows `previous` for a segment whose SHA-256 is `digest`. */
char *kept_link(const char *previous, const char *digest);

/* Splits a segment's name into its number and link, which points into `name`. 0 if it is none. */
int64_t kept_parse_name(const char *name, const char **link);
