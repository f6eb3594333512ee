/* Players stop at a video's last frame, so a still ending needs a frame of its own. */
#pragma once

#include <glib.h>

/* A VP8 frame that shows the one before it again, in any video of this size. NULL on failure. */
GBytes *repeat_frame(int width, int height);
