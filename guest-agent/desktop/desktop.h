/* The desktop as the keeper sees it. */
#pragma once

#include "common/channel.h"

/* Serves `start`, and once the display is up, all that needs one. */
void desktop_serve(struct channel *channel);
