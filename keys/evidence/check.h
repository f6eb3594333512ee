/* Checks a kept record or a saved log against its receipt. Needs no identity. */
#pragma once

#include <glib.h>
#include <jansson.h>
#include <stdbool.h>

/* What a kept record holds. Start it zeroed. */
struct survey {
    char *header_digest; /* NULL if there is no header */
    json_t *header;
    GArray *segments;
    json_t *receipt; /* NULL if there is none */
    /* Each {"kind": "altered"|"cut"|"reordered"|"added", "message"}. */
    json_t *problems;
};

/* Reads the record and checks its chain. -EBADMSG if the file is no kept record at all. */
int check_chain(int fd, struct survey *survey);

/* Checks that the chain is the one in the receipt's `payload`. */
void check_against_receipt(struct survey *survey, const json_t *payload);

/* Checks the chain of `log`, which is JSON Lines, and that it ends as `payload` says. */
void check_log(const char *log, const json_t *payload, json_t *problems);

void check_add_problem(json_t *problems, const char *kind, const char *format, ...)
    G_GNUC_PRINTF(3, 4);

void survey_clear(struct survey *survey);
