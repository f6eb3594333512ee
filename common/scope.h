/* Ownership by scope. GLib's g_autofree and g_autoptr and jansson's json_auto_t cover the rest. */
#pragma once

#include <errno.h>
#include <unistd.h>

/* Closes `*fd` if it is open and marks it closed. Keeps errno. */
static inline void close_fd(int *fd)
{
    int saved = errno;

    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = saved;
}

/* Moves a descriptor out of its owner. */
static inline int take_fd(int *fd)
{
    int taken = *fd;

    *fd = -1;
    return taken;
}

#define AUTO_CLOSE __attribute__((cleanup(close_fd)))
#define PRINTF(format_index, first) __attribute__((format(printf, format_index, first)))
