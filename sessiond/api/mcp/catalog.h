/* The tools as a model sees them. Their descriptions are in tools.json, where `needs` names a
 * grant, or "handles". */
#pragma once

#include <jansson.h>
#include <stdbool.h>

/* The tools that the array `grants` allows. With `handles`, each names its desktop, and there are
 * tools to open and close one. */
json_t *catalog_list(const json_t *grants, bool handles);

/* One tool, whatever grant it needs: the gate refuses it if need be. NULL if there is none. */
json_t *catalog_find(const char *name, bool handles);
