/* What the browser has fetched since it was last asked. */
#pragma once

#include "common/channel.h"
#include "guest-agent/chromium/cdp/tabs.h"

/* Serves `network_log`. */
void activity_serve(struct channel *channel);

void activity_on_event(const Tab *tab, const char *method, json_t *params);

/* `download` is {url, path, size}, and `state` is started, completed or failed. */
void activity_note_download(const char *id, const json_t *download, const char *state);

/* Those that have changed since this was last called. */
json_t *activity_take_downloads(void);
