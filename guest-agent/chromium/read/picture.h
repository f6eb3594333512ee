/* A picture of all of the active tab's page, which only the browser can draw. */
#pragma once

#include <glib.h>

#include "common/protocol/shot_options.h"

/* From a task. Scales it down to fit the options' size, and sets that to the picture's. */
GBytes *picture_of_page(struct shot_options *options, struct failure *failure);
