/* Reading the active tab. */
#pragma once

#include "common/channel.h"
#include "guest-agent/surface/surface.h"

/* surface.h's `read`. */
int page_read(enum reading reading, const struct focus *focus, Content *out,
              struct failure *failure);

/* A task_handler for `browser_state`. */
void page_serve_state(struct call *call, struct message *request);
