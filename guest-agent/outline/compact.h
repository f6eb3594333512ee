/* An outline in few characters, for a model: a line for each control, paragraph and row. */
#pragma once

#include "guest-agent/outline/outline.h"

struct compact {
    const char *address; /* the page's, which shortens those of its links */
    double scale;        /* from the screen's pixels to the model's; 0 for no points */
    size_t max_bytes;
    bool abridges; /* a long run of nameless shapes, such as a chart's */
    bool is_flat;  /* for controls alone */
};

/* Prints the nodes that selection_mark has marked, until `max_bytes`. `*next` is the place of the
 * first that did not fit, or NO_NODE. */
char *compact_print(const Outline *outline, const guint8 *marks, const struct compact *options,
                    int *next);
