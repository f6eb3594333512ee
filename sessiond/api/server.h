/* The HTTP server: a thread for each connection, with limits on their number, time and size. */
#pragma once

#include "common/failure.h"

/* Takes the listening socket. */
int server_start(int listener, struct failure *failure);
