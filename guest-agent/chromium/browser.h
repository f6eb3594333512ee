/* Chromium's life: started once, and brought back whenever it goes. */
#pragma once

#include "common/channel.h"
#include "guest-agent/chromium/cdp/tabs.h"

/* Serves `page`, `console`, `downloads`, `cdp` and `state_get`, and sends `browser` notices. */
void browser_serve(struct channel *channel);

/* Starts the program, with no window yet. `state` is NULL or what `state_get` gave. */
int browser_launch(json_t *spec, GBytes *state, struct failure *failure);

/* From a task: opens the first tabs and waits until the one in front is painted. If its page did
 * not load, `*page_error` says why. */
int browser_open(char **page_error, struct failure *failure);

/* The page that a browser with no tab left opens. It is the spec's `url` to begin with. */
void browser_set_home(const char *url);

bool browser_is_open(void);
bool browser_is_returning(void);

/* From a task: waits for a browser that is coming back or has a click still to take, and refuses
 * if there is none. */
int browser_require(struct failure *failure);

/* Notes the open tabs, for after a crash. */
void browser_remember(const Tab *active);
