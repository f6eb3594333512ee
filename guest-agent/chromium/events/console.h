/* What went wrong in each tab: its errors, warnings and failed requests. */
#pragma once

#include "common/channel.h"
#include "guest-agent/chromium/cdp/tabs.h"

void console_on_event(Tab *tab, const char *method, json_t *params);

/* `status` may be 0 and `error` NULL. */
void console_note_request(Tab *tab, const char *method, const char *url, int64_t status,
                          const char *error);

/* A task_handler for `console`. */
void console_serve(struct call *call, struct message *request);
