/* The connection to X: damage, pixels through shared memory, and the pointer. */
#pragma once

#include "common/failure.h"
#include "common/protocol/image/pointer.h"

struct capture;

/* Runs from the main loop or inside capture_update, when there is something new to take. */
typedef void capture_event(void);

int capture_open(const char *display, capture_event *on_news, struct capture **capture,
                 struct failure *failure);

/* The screen as of the last update. */
struct image capture_image(const struct capture *capture);
const struct pointer *capture_pointer(const struct capture *capture);

struct capture_news {
    GArray *areas; /* struct rect: what may have changed; lent until the next update */
    bool pointer_moved, pointer_reshaped;
};

/* Takes all that X has drawn so far. -EPIPE if X has gone. */
int capture_update(struct capture *capture, struct capture_news *news);
