/* Telling the requests that a script makes by itself from those that an action led to. An address
 * here has no query. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum poll {
    POLL_NONE,
    POLL_LIKELY, /* worth waiting for, but the timer that follows it is only for the next */
    POLL_CERTAIN,
};

/* The stages of a batch. */
void polls_begin(void);
void polls_end_actions(void);
void polls_end_batch(void);

/* `overlaps` if another request to that address is under way. */
enum poll polls_note_start(const char *address, bool overlaps);

/* For a request that no batch waited for. */
void polls_note_end(const char *address, int64_t took_ms);
