#pragma once

/* How far an action has come, for the message if it stops. */
struct progress {
    const char *unit; /* such as "characters"; NULL for an action of one piece */
    long sent, total;
};

/* Types valid UTF-8 that has no controls but tabs and line ends, as fast as the focused program
 * takes it. 0, or -ENXIO if no window has the focus, -ENOSPC, -ETIMEDOUT or -ECANCELED. */
int typing_send(const char *text, struct progress *progress);
