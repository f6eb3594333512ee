/* The host's programs that a guest is made of. */
#pragma once

#include "common/failure.h"

/* The real path of `name` on PATH, or a refusal that names the Debian `package`. */
int programs_find(const char *name, const char *package, char **path, struct failure *failure);

/* The real path of MAYFLY_BROWSER, or else of Chromium or Chrome on PATH. */
int programs_find_browser(char **path, struct failure *failure);
