/* Reading a surface, for GET /page. */
#pragma once

#include "common/channel.h"

/* Serves `page`. */
void page_serve(struct channel *channel);
