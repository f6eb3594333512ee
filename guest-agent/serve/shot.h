/* Screenshots: of the screen, of one element, with refs drawn on, or of the whole page. */
#pragma once

#include "common/channel.h"

/* Serves `screenshot`, once the screen has started. */
void shot_serve(struct channel *channel);
