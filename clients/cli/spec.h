/* A session's spec, from a file and the options of `open`. */
#pragma once

#include "clients/cli/command.h"

extern const struct option spec_options[];

struct spec {
    json_t *json;
    const char *file; /* or NULL */
    char *text;       /* the file's */
    json_t *replaced; /* the fields that options set, whatever the file said */
};

/* Clear the spec even if this fails. */
int spec_build(struct spec *spec, const struct invocation *invocation, struct failure *failure);
void spec_clear(struct spec *spec);

/* Puts the file's line and column before a refusal of one of its fields. */
void spec_locate(const struct spec *spec, struct failure *failure);

/* Adds each --label to the "labels" of `spec`. */
int spec_add_labels(const struct invocation *invocation, json_t *spec, struct failure *failure);

/* Adds a scheme to an address that was typed without one. */
char *spec_complete_url(const char *typed);
