/* Finding the pixel at which the pointer reaches an element, through every frame and window. Call
 * these from a task. */
#pragma once

#include "guest-agent/chromium/act/resolve.h"
#include "guest-agent/chromium/read/view.h"

struct spot {
    int x, y;               /* on the screen */
    struct position inside; /* the same pixel, in the element's frame */
    json_t *place;          /* where the element was, for isStillAt */
};

/* Tries to use a spot. -EAGAIN, with the reason in `failure`, asks for another try. */
typedef int reach_use(const Checked *checked, const struct spot *spot, void *user,
                      struct failure *failure);

/* Checks the ref and calls `use`. It scrolls, closes a menu and waits a moment for what is in the
 * way, and otherwise names that. */
int reach_ref(const char *name, reach_use *use, void *user, struct failure *failure);

/* Goes up whenever reach_ref scrolls. */
unsigned reach_count_scrolls(void);

/* Closes an open menu, which would take the next click or key. */
int reach_close_menu(struct failure *failure);

/* The action `scroll_to`. */
int reach_scroll_to(json_t *action, struct failure *failure);
