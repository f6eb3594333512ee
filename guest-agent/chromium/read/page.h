/* The active tab, in words. */
#pragma once

#include "common/channel.h"
#include "guest-agent/chromium/cdp/tabs.h"

/* A task_handler for `page`. */
void page_serve(struct call *call, struct message *request);

/* [{id, url, title, active}] */
json_t *page_list_tabs(const Tab *active);
