/* The active tab, in words. */
#pragma once

#include "common/channel.h"

/* A task_handler for `page`. */
void page_serve(struct call *call, struct message *request);
