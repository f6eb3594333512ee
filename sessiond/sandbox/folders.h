/* Which of the host's folders a guest may be given. */
#pragma once

#include <stdbool.h>

/* Whether one of two canonical paths is the other or lies below it. */
bool folders_overlap(const char *one, const char *other);
