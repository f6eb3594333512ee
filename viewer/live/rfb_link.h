/* A libvncserver screen for one client alone, on a socket that is past its handshake.
 * The library listens nowhere, starts no thread, and shares nothing between two links. */
#pragma once

#include "common/protocol/image/image.h"
#include "viewer/live/vnc.h"

/* `fd` and `canvas` are lent. The caller sets the screen's input hooks. NULL on failure. */
rfbClientPtr rfb_link_new(int fd, struct image canvas);
void rfb_link_free(rfbClientPtr client);
