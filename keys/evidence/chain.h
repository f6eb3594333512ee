/* The format of a kept record: a tar archive of a header, a hash chain of age files and, last, the
 * receipt. docs/evidence.md has the details. */
#pragma once

#include <glib.h>
#include <jansson.h>

#define CHAIN_HEADER "mayfly.json"
#define CHAIN_RECEIPT "receipt.json"

enum {
    CHAIN_VERSION = 1,
    CHAIN_HASH_LENGTH = 64,
    CHAIN_MAX_MEMBER = 128 << 20,
};

/* The end of a record that is being written. */
struct chain {
    int fd; /* lent */
    off_t end;
    int64_t segments;
    char head[CHAIN_HASH_LENGTH + 1];
};

/* After each of these four the file is a whole tar archive. */
int chain_begin(struct chain *chain, int fd, const char *id);
int chain_append_segment(struct chain *chain, GBytes *sealed);
/* Finds the last good segment of a record whose writer died, and cuts off what follows it. */
int chain_recover(struct chain *chain, int fd, const char *id);
/* Ends the record with `receipt`, in place of any earlier one. */
int chain_append_receipt(int fd, const json_t *receipt);

/* The link that follows `previous` for a segment whose SHA-256 is `digest`. */
char *chain_link(const char *previous, const char *digest);

/* Splits a segment's name into its number and link, which points into `name`. 0 if it is none. */
int64_t chain_parse_name(const char *name, const char **link);
