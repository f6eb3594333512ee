/* Starting the desktop. */
#pragma once

#include "common/channel.h"

/* Serves `start` and `visit`, and once the display is up, all that needs one. */
void start_serve(struct channel *channel);
