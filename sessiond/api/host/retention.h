/* The kept records and receipts on this host's disk: whose they are, and their pruning. Nothing is
 * deleted unless a flag or a request asks for it. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

struct pruning {
    int64_t older_than_s; /* since the session ended */
    const char *launcher; /* only this one's, or NULL for all */
    bool receipts;        /* and not only the records */
    bool dry_run;
};

/* {"records", "receipts", "bytes"}: what was deleted, or would be. */
json_t *retention_prune(const struct pruning *pruning);

/* The bytes of that launcher's kept records, but for the sessions that are keys of `except`. */
int64_t retention_kept_bytes(const char *launcher, const json_t *except);

/* Prunes now and every hour, if the daemon's flags say so. */
void retention_start(void);
