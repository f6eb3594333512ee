/* The action `upload`: to a file field, to a zone that takes dropped files, or to a button that
 * asks for files. */
#pragma once

#include "common/failure.h"

/* From a task. */
int upload_files(json_t *action, struct failure *failure);
