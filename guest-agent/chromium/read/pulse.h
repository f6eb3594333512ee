/* Asking the visible page whether it has caught up, in a way that its scripts cannot see. */
#pragma once

#include "guest-agent/surface/surface.h"

/* surface.h's `pulse`. It is calm with no browser, or with a dialog that stops the scripts. */
enum pulse pulse_take(enum pulse_depth depth, int64_t deadline);
