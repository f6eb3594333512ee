/* The guest's programs, and how to learn that one has handled the events that it was sent.
 *
 * X delivers a client's events in order. So a message that the client answers, sent after some
 * input, proves by its answer that the input was handled. */
#pragma once

#include <X11/Xlib.h>
#include <stdbool.h>

enum program_protocol {
    PROTOCOL_PING,    /* _NET_WM_PING: Chromium, GTK, Qt, Tk, SDL */
    PROTOCOL_EDITRES, /* xterm has no ping, but answers the X Toolkit's resource editor */
    PROTOCOL_UNKNOWN, /* asked as xterm is, and given a short while in case it never answers */
};

struct program {
    Window window; /* None if there is no such program */
    enum program_protocol protocol;
    bool is_browser, is_terminal;
};

void program_start(void);

struct program program_with_focus(void);
struct program program_under_pointer(void);

/* Each returns 0 once the answer is here or nobody is left to give it, or -ETIMEDOUT or
 * -ECANCELED. A program's time runs from the first question that it left open, so that one that
 * hangs holds up the queue once and not for every action. */
int program_ping(const struct program *program, int timeout_ms);
int program_ping_window_manager(int timeout_ms);

/* Chromium does not ask to hear of changes to the keymap. Untold, it still types the right text,
 * through GTK, but gives a page's keydown handler the wrong `key`. */
void program_announce_keymap(void);
