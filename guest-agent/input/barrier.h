/* Waits until the input sent so far has had its effect, so that what follows lands after it. */
#pragma once

enum barrier_flags {
    BARRIER_POINTER = 1 << 0, /* the program under the pointer too, not only the focused one */
    BARRIER_FRAME = 1 << 1,   /* a page gets its moves once a frame, so wait for one */
};

/* Call at the start of each action. Within one, whoever has timed out is not asked again. */
void barrier_reset(void);

/* Waits for the window manager, the program and its page, and again if the focus moves meanwhile.
 * One that hangs still gets its events later and in order, so this gives 0 or -ECANCELED. */
int barrier_wait(unsigned flags);

/* Waits for the window manager alone, which holds each press back until it has seen it. */
void barrier_wait_for_window_manager(void);

/* 0 if a window has the focus, once any change of it is over; or -ENXIO or -ECANCELED. */
int barrier_require_focus(void);

/* Waits for the focused program alone, which must answer: 0, -ETIMEDOUT or -ECANCELED. */
int barrier_wait_for_keys(void);
