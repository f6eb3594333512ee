/* What the accessibility tree does not say about a frame's nodes: where they are, whether they look
 * clickable, and what their attributes call them. */
#pragma once

#include "guest-agent/chromium/read/view.h"

struct placement {
    struct rect box;  /* on the screen; only the visible part, if there is one */
    struct rect clip; /* what the scroll boxes and frames around it let through */
    bool listens;     /* for clicks */
    bool has_hand;    /* the pointer is a hand over it */
    bool gives_hand;  /* and not over its parent */
    const char *title, *id, *name, *classes; /* lent by the snapshot, or NULL */
};

/* From a task: one snapshot serves all the frames of a process. NULL if it does not answer. */
json_t *layout_capture(Target *target, int64_t deadline);

/* A new table from the ids of the frame's nodes to their placements. */
GHashTable *layout_place(json_t *snapshot, const Frame *frame, const struct view *view);

/* A new array with the ids of nodes in the frame's closed shadow roots, at least one from each. */
GArray *layout_list_secluded(json_t *snapshot, const Frame *frame);
