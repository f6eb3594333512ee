/* The part of a session that holds its data: the vault and the guest on top of it. */
#pragma once

#include "sessiond/keeper/core/helper.h"

/* Starts a vault with a new key. NULL on failure. */
struct helper *desktop_new_vault(struct failure *failure);

/* `key_destroyed` is false if the vault ended without saying that it wiped its key. */
typedef void desktop_gone(bool key_destroyed, void *user);

/* Kills the guest, then wipes and ends the vault, from any state and within a bounded time. */
void desktop_destroy(desktop_gone *done, void *user);
