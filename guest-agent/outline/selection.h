/* Which of an outline's nodes a read asks for. */
#pragma once

#include "guest-agent/outline/outline.h"

struct selection {
    int root;         /* only that node's subtree, unless NO_NODE */
    int start;        /* only nodes from this place on */
    bool interactive; /* only controls */
    bool visible;     /* only what is on the screen */
    const char *find; /* only nodes that have these words, with what is around them */
};

enum mark {
    MARK_NONE,
    MARK_WANTED,
    MARK_FOUND,  /* it has the words itself */
    MARK_AROUND, /* it holds such a node, and only its own name is wanted */
};

/* A new array with an enum mark for each node. */
guint8 *selection_mark(const Outline *outline, const struct selection *selection);

/* The last modal dialog that is on the screen, or NO_NODE. */
int selection_find_modal(const Outline *outline);

static inline bool node_is_on_screen(const struct node *node)
{
    return !rect_is_empty(node->box) && !node->offscreen;
}
