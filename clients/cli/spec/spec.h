/* A session's spec, from a file and the options of `open`. */
#pragma once

#include "clients/cli/shell/command.h"
#include "clients/cli/spec/saved.h"

extern const struct option spec_options[];

struct spec {
    json_t *json;
    const char *file; /* or NULL */
    char *text;       /* the file's */
    json_t *replaced; /* the fields that options set, whatever the file said */
    struct saved_state saved;
};

/* Clear the spec even if this fails. */
int spec_build(struct spec *spec, const struct invocation *invocation, struct failure *failure);
void spec_clear(struct spec *spec);
#define AUTO_SPEC __attribute__((cleanup(spec_clear)))

/* Connects the invocation, starting the daemon if need be. The reply to the open, or NULL. */
json_t *spec_open(struct spec *spec, struct invocation *invocation, struct failure *failure);

/* Adds each --allow, --deny and --grant to a spec, or to a tenant's ceiling. */
int spec_add_permissions(const struct invocation *invocation, json_t *spec,
                         struct failure *failure);

/* Adds each --label to the "labels" of `spec`. */
int spec_add_labels(const struct invocation *invocation, json_t *spec, struct failure *failure);

/* Adds a scheme to an address that was typed without one. */
char *spec_complete_url(const char *typed);
