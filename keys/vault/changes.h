/* What lies in one folder of the vault: for an overlay's upper layer, what the guest changed. */
#pragma once

#include <jansson.h>

#include "keys/vault/tree.h"

/* {"files": [{"path", "kind", "size"}], "total"}: the `limit` shallowest, sorted by path. A folder
 * that is absent holds nothing. */
json_t *changes_list(const struct tree *tree, const char *under, size_t limit);
