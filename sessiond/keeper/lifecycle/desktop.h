/* The part of a session that holds its data: the vault and the guest on top of it. */
#pragma once

#include "sessiond/keeper/lifecycle/helper.h"
#include "sessiond/sandbox/guest.h"

/* Starts a vault with a new key. NULL on failure. */
struct helper *desktop_new_vault(struct failure *failure);

/* Starts the sandbox on the session's vault. `done` runs when guest-agent does. */
void desktop_boot(guest_outcome *done, void *user);

/* Starts the screen and the browser or app. Takes `feed`, the guest's end of the screen feed,
 * and `browser_state`, a checkpoint's or NULL. */
void desktop_show(int feed, GBytes *browser_state, guest_outcome *done, void *user);

/* Loads a first page in a browser that was shown without one. */
void desktop_visit(const char *url, guest_outcome *done, void *user);

/* `key_destroyed` is false if the vault ended without saying that it wiped its key. */
typedef void desktop_gone(bool key_destroyed, void *user);

/* Kills the guest, then wipes and ends the vault, from any state and within a bounded time. */
void desktop_destroy(desktop_gone *done, void *user);
