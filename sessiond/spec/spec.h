/* A session's spec: what POST /v1/sessions takes. */
#pragma once

#include "common/fields.h"

enum {
    SPEC_MAX_SECONDS = 7 * 24 * 3600
};

/* A numeric limit. One without a default is absent unless it was asked for. */
struct spec_limit {
    const char *name;
    int64_t min, max, fallback;
};

/* Ends with a NULL name. */
extern const struct spec_limit spec_limits[];

/* Checks `given` and returns a copy with every default filled in. */
int spec_normalize(json_t *given, const char *state_dir, int daemon_port, json_t **out,
                   struct failure *failure);

/* A copy for the audit log and the receipt's hash: no secret's value, and no webhook's path. */
json_t *spec_redact(const json_t *spec);

/* What a ceiling reads as a spec does: an object of the limits and `others`, the limits with their
 * defaults, and a new list of the grants. */
struct fields spec_open_fields(json_t *given, const char *place, const char *const *others,
                               struct failure *failure);
void spec_read_limits(struct fields *f, json_t *into);
json_t *spec_read_grants(struct fields *f);
