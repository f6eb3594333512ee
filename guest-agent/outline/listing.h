/* An outline as the API gives it: without what only structures the markup, and with refs. */
#pragma once

#include "guest-agent/outline/outline.h"

struct listing {
    bool as_text;              /* `outline` in place of `tree` */
    bool interactive, visible; /* only such nodes */
    int root;                  /* only that node's subtree, unless NO_NODE */
    int64_t offset, limit;
};

/* Adds `total`, `truncated`, and `tree` or `outline` to `reply`. */
void listing_add(json_t *reply, const Outline *outline, const struct listing *listing);
