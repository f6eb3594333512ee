/* The guest's end of the screen feed. One update is in flight at a time, and later changes pile
 * up in a set of fixed size, so a slow viewer costs the guest nothing. */
#pragma once

#include "common/protocol/image/pointer.h"

struct feed;

/* Takes `fd` and `frame_fd`, the memfd of `frame`. `sync` brings the frame and the pointer up to
 * date when the viewer asks. */
struct feed *feed_new(int fd, int frame_fd, struct image frame, const struct pointer *pointer,
                      void (*sync)(void));

/* Says that these areas of the frame, or the pointer, have changed. */
void feed_publish(struct feed *feed, const struct rect *areas, size_t count, bool reshaped);
