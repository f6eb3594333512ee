/* Reading a surface, for GET /page. */
#pragma once

#include "common/channel.h"

/* Serves `page`. */
void page_serve(struct channel *channel);

/* An action has been made, so the next read must not go on from the last. */
void page_forget(void);
