/* Which key makes which keysym. What the layout lacks is bound to keycodes that it leaves spare.
 *
 * A key event carries only a keycode, and a program reads it against the map as it is when the
 * program gets there. So a binding changes only between two answers from the focused program:
 * one to show that it has read the earlier keys, and one that it knows of the change. */
#pragma once

#include <X11/Xlib.h>
#include <stdbool.h>
#include <stdint.h>

enum key_level {
    LEVEL_ANY,   /* the same with Shift and without */
    LEVEL_PLAIN, /* Shift makes it another keysym */
    LEVEL_SHIFT,
    LEVEL_NUM_LOCK,
};

struct key {
    KeyCode code; /* 0 if no key makes the keysym */
    enum key_level level;
};

void keymap_start(void);

/* Reads the map again if it has changed, and keeps the server's auto-repeat off. */
void keymap_refresh(void);

struct key keymap_find(uint32_t keysym);

/* Gives keys to as many of `keysyms` as it can, from the first on, and returns how many have one:
 * at least 1, or -ENOSPC, -ETIMEDOUT or -ECANCELED. Keys that are down keep their meaning. */
int keymap_provide(const uint32_t *keysyms, int count);
