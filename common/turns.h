/* How long a thread's turns on a processor are. Since Linux 6.12, one that asks for shorter turns
 * runs sooner when it wakes, and gets no more time in all. Older kernels ignore the length. */
#pragma once

enum turns {
    TURNS_USUAL,
    TURNS_SHORT,      /* for one that passes messages on, and that others wait for */
    TURNS_BACKGROUND, /* behind all others, with a share of a busy processor; not to be undone */
};

/* For the calling thread and those that it starts. process_spawn's programs get the usual ones. */
void turns_take(enum turns turns);
