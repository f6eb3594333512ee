/* The state folder of the user's own daemon. */
#pragma once

#include <stdbool.h>

/* Whether MAYFLY_URL selects the daemon, rather than a state folder. */
bool home_is_remote(void);

/* The absolute path of `name` in the state folder; of the folder itself if `name` is NULL. */
char *home_path(const char *name);

/* The id that starts with `prefix`, if exactly one receipt in the state folder has such an id.
 * "last" is the session that closed last. */
char *home_closed_session(const char *prefix);

/* Some MCP clients, such as Codex, start a server without the user's environment, so its desktop
 * is in the default state folder. Such a server announces itself there for as long as it runs. */
void home_announce_mcp(void);

/* Makes that the state folder, if it has a session whose id starts with `prefix` (which may be
 * NULL) and the user's own has none. */
void home_follow_mcp(const char *prefix);
