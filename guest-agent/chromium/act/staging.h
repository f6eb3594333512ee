/* The browser opens a chosen file only when the form is sent, and by then a path in home could be
 * a link into its profile. So it gets copies that nothing else can reach. */
#pragma once

#include "common/failure.h"

/* From a task: a new array with the copies' paths, or NULL. */
json_t *staging_copy(const json_t *paths, struct failure *failure);
