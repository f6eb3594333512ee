/* The user's own things: the state folder, the daemon that serves it, and an age identity. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "common/failure.h"

/* Whether MAYFLY_URL selects the daemon, rather than a state folder. */
bool home_is_remote(void);

/* The absolute path of `name` in the state folder; of the folder itself if `name` is NULL. */
char *home_path(const char *name);

/* With `start`, starts the state folder's daemon if none runs. */
int home_find_daemon(bool start, char **url, char **token, struct failure *failure);

/* `flags` are those of `serve`, or NULL. A daemon that already runs will do only if there are none.
 */
int home_start_daemon(GPtrArray *flags, struct failure *failure);
/* Returns once the state folder has no daemon. */
int home_stop_daemon(struct failure *failure);

/* The id that starts with `prefix`, if exactly one receipt in the state folder has such an id.
 * "last" is the session that closed last. */
char *home_closed_session(const char *prefix);

/* Where the identity that `--keep` seals to is, or will be. */
char *home_identity_path(void);

/* The identity's public keys, as a JSON array. Makes the identity on first use. */
json_t *home_recipients(struct failure *failure);

/* The output of age-keygen, with an option and its file or with neither. NULL on failure. */
char *home_run_keygen(const char *option, const char *path, struct failure *failure);

/* Shows `url` in the user's browser, or says why it cannot. */
void home_browse(const char *url);
