/* What a browser knows that its profile on disk may not:
 *
 *     {"version": 1, "cookies": [...], "local": {origin: items},
 *      "tabs": [{"url", "active", "session": {origin: items}}]}
 *
 * Every part but the version may be absent. Call the waiting ones from a task. */
#pragma once

#include "common/channel.h"
#include "guest-agent/chromium/cdp/tabs.h"

/* A task_handler for `state_get`. */
void state_serve(struct call *call, struct message *request);

/* A saved state may come from anywhere. */
json_t *state_parse(GBytes *bytes, struct failure *failure);

json_t *state_read_cookies(int64_t deadline);
json_t *state_list_tabs(const Tab *active);

/* Gives `state` (or NULL) to a browser that has no tab, and waits until the tab in front is
 * painted. If it lists no tabs, opens `home` (or NULL). Fails only if the browser does, or with
 * -EPERM, and no page loaded, if it has not taken our profile. */
int state_restore(json_t *state, const char *home, char **page_error);

/* Loads `url` in the blank tab that state_restore opened, just as if it had been `home`. */
int state_visit(const char *url, char **page_error, struct failure *failure);
