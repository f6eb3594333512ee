/* What has changed in some folders of the vault since the last look: for the upper layers of
 * overlays, what the guest did to its files. */
#pragma once

#include <jansson.h>

#include "keys/vault/tree.h"

/* How the folders were at the last look. It lasts as long as the vault. */
struct changes;

struct changes *changes_new(void);

/* `folders` maps names in the root to the prefixes of their paths, and is the same at every look.
 * Gives {"files": [{"path", "kind", "size"}], "total"}. `total` counts every change; `files` has
 * the shallowest, up to `limit` and as many as fit an event, sorted by path. */
json_t *changes_take(struct changes *changes, const struct tree *tree, json_t *folders,
                     size_t limit);
