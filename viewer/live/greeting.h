/* RFB's version and security handshake.
 *
 * libvncserver keeps its security types in one list for the whole process, so a client that owes
 * a password could pick the "none" offered to another, and its challenge is predictable. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Blocks until the client on `fd` may send ClientInit; false if it may not. `password` may be NULL.
 * VNC authentication uses its first eight bytes. */
bool greeting_exchange(int fd, const char *password);
