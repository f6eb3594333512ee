/* The ways in which this host could put memory on a disk. */
#pragma once

#include <jansson.h>

/* A new list of {"risk", "message"}. */
json_t *host_risks(void);
