/* A node of the browser's accessibility tree, in the outline's terms. */
#pragma once

#include "guest-agent/chromium/read/layout.h"

/* Lent. */
const char *accessible_role(json_t *source);
json_t *accessible_property(json_t *source, const char *name);

bool accessible_is_hidden(json_t *source);

/* A new string, which is empty if it has no name. */
char *accessible_name(json_t *source);

/* All of a node but its scope and parent. `placement` is NULL if it is not drawn. */
struct node accessible_convert(json_t *source, const struct placement *placement);

/* From a task: the node as it is now, or NULL if it is gone or the frame does not answer. */
json_t *accessible_read(const Frame *frame, int64_t id, int64_t deadline);
