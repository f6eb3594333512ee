/* Serves a tree on a mounted /dev/fuse, from the main loop. */
#pragma once

#include "keys/vault/tree.h"

struct server;

/* Takes `fd`, even on failure, and borrows `tree`. Serves until the mount is gone. */
int server_new(struct tree *tree, int fd, struct server **out, struct failure *failure);

/* Closes the device: every request on the mount then fails. Takes NULL. */
void server_free(struct server *server);
