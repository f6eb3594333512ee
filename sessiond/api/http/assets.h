/* The viewer page's files, for any server that shows the page. */
#pragma once

#include <glib.h>

/* The file that answers the URL path ("/", "/view/ID" or "/assets/…"), with its media type.
 * -ENOENT for any other path. */
int asset_find(const char *path, GBytes **content, const char **type);

/* The page's Content-Security-Policy. `framers` (NULL-ended, or NULL) may frame it. */
char *assets_policy(const char *const *framers);
