/* Asking the visible page whether it has caught up, in a way that its scripts cannot see. */
#pragma once

#include <stdint.h>

enum pulse_depth {
    PULSE_TASK,  /* it has run what was waiting to run */
    PULSE_FRAME, /* and has handed a frame with the result to the compositor */
};

enum pulse {
    PULSE_CALM,   /* also with no browser, or with a dialog that stops the page's scripts */
    PULSE_TIMERS, /* it has set timers since the last pulse */
    PULSE_SILENT, /* no answer by the deadline */
};

/* From a task. */
enum pulse pulse_take(enum pulse_depth depth, int64_t deadline);
