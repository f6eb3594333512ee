/* The only source of the addresses that a host calls: the headless Service's records. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Every host's address. NULL if the Service does not resolve. */
GStrv peers_list(void);

/* The address of the host of that name, if it is one of those. Else NULL. */
char *peers_find(const char *name);

bool peers_is_self(const char *address);
