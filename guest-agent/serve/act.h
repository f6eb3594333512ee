/* One action: it goes to the keyboard and pointer, or to the browser itself. */
#pragma once

#include "common/channel.h"

/* Serves `act`. */
void act_serve(struct channel *channel);
