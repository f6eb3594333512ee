/* A picture in a memfd, which another process can map. */
#pragma once

#include "common/protocol/image/image.h"

/* Makes a black one whose size is sealed. Returns its descriptor; image_clear unmaps it. */
int frame_create(int width, int height, struct image *frame);

/* Maps a peer's for reading. -EBADF unless it is of this size and can never fault when read. */
int frame_map(int fd, int width, int height, struct image *frame);
