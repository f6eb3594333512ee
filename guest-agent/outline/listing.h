/* An outline as the API gives it: without what only structures the markup, and with refs. */
#pragma once

#include "guest-agent/outline/selection.h"

struct listing {
    bool as_text; /* `outline` in place of `tree` */
    bool is_flat;
    int64_t offset, limit;
};

/* Adds `total`, `truncated`, and `tree` or `outline` to `reply`, for the marked nodes. */
void listing_add(json_t *reply, const Outline *outline, const guint8 *marks,
                 const struct listing *listing);
