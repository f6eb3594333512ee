/* The audit log's rules: numbering, the hash chain, and who may use how much of its room. */
#pragma once

#include <glib.h>
#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

enum {
    JOURNAL_VERSION = 1,
    JOURNAL_MAX_EVENT = 256 << 10,
    /* How far the log can run past its room, for the events that end a session. */
    JOURNAL_RESERVE = 512 << 10,
};

struct journal;

/* Gets each line, with its newline, and consumes it. */
typedef void journal_sink(GBytes *line, void *user);

struct journal *journal_new(int64_t room, int64_t origin_ms, journal_sink *sink, void *user);
void journal_free(struct journal *journal);

/* Consumes `fields`. */
void journal_add(struct journal *journal, const char *type, json_t *fields);

/* Logs the counts of what was skipped. That happens by itself on the main loop and at `close`. */
void journal_flush(struct journal *journal);

/* Whether the room is used up and the reserve in use. */
bool journal_is_full(const struct journal *journal);

/* {"count", "skipped", "head"}: the head is the SHA-256 of the last line. */
json_t *journal_summary(const struct journal *journal);
