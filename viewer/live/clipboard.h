/* One client's end of RFB's clipboard: Latin-1, or UTF-8 by the extended clipboard.
 *
 * libvncserver's own lacks the "notify" action, without which noVNC falls back to Latin-1.
 * All of these block, and close the client if it breaks the protocol. */
#pragma once

#include <stdbool.h>

#include "viewer/live/vnc.h"

enum {
    CLIPBOARD_MAX_BYTES = 1 << 20
};

/* Starts zeroed, but for `client`. */
struct clipboard {
    rfbClientPtr client;
    bool announced;
    uint32_t client_flags; /* what it can do; 0 until it says */
    bool awaited;          /* we asked for its text, which has not come yet */
    char *offered;
};

void clipboard_clear(struct clipboard *clipboard);

/* States our capabilities, once the client has asked for the extension. */
void clipboard_announce(struct clipboard *clipboard);

/* Reads a ClientCutText message. Returns the UTF-8 text that it carried, if any. */
char *clipboard_receive(struct clipboard *clipboard);

/* Takes `text`, which is UTF-8, and offers it to the client. */
void clipboard_offer(struct clipboard *clipboard, char *text);
