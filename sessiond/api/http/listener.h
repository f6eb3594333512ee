/* The daemon's one port. */
#pragma once

#include "common/failure.h"

/* Binds `host.listen`, sets the host's port and URLs, and returns the socket. */
int listener_open(struct failure *failure);
