/* The windows that lie over the browser's front window, and could take a click meant for it. */
#pragma once

#include "common/protocol/rect.h"

enum window_kind {
    WINDOW_PLAIN,
    WINDOW_PICKER, /* the browser's, for files */
    WINDOW_MENU,   /* takes the next click, wherever that is */
    WINDOW_BUBBLE, /* such as a field's suggestions */
};

struct window {
    unsigned long id; /* its frame's, since X gives the next program the ids of the last */
    enum window_kind kind;
    char *title;
    struct rect box; /* with its frame */
};

/* A new array of struct window, the topmost last. With no browser, it has every window. */
GArray *stacking_list(void);

/* The same for all the window manager's windows but the browser's own, wherever they lie. */
GArray *stacking_list_all(void);

bool stacking_has(enum window_kind kind);

/* The topmost of a list's windows at a point, or NULL. */
const struct window *stacking_find(const GArray *list, int x, int y);
