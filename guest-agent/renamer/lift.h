/* An overlay in a user namespace cannot rename a directory that has a part in its lower layer. */
#pragma once

/* Rebuilds the directory in place, wholly in the upper layer, unless it is there already. After a
 * failure it holds what it held before. -ENOSPC if it does not fit. */
int lift_directory(int parent, const char *name);
