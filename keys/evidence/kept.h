/* A kept record, STATE/records/ID.tar, once its session has ended. mayfly-sealer does the work, so
 * that callers need no libarchive; both calls wait for it. */
#pragma once

#include <jansson.h>

#define KEPT_FOLDER "records"

/* "records/ID.tar" */
char *kept_path(const char *id);

/* For a keeper that ended without record_finish: cuts a half-written segment off the kept record,
 * if there is one, and returns the summary for the receipt. Never NULL. */
json_t *kept_recover(int state_fd, const char *id);

/* Ends the kept record with `receipt`, in place of any earlier one, if one was kept. */
void kept_append_receipt(int state_fd, const char *id, const json_t *receipt);
