/* The one reader for the files that people name, as their editors and shells save them.
 *
 * The path "-" is standard input. A function that returns a pointer gives NULL on failure, with a
 * message that names the file and the cause and quotes none of its content. */
#pragma once

#include <glib.h>

#include "common/failure.h"

enum {
    FILE_MAX_SIZE = 16 << 20
};

/* A descriptor to read, or a negative errno. */
int file_open(const char *path, struct failure *failure);

GBytes *file_read_bytes(const char *path, struct failure *failure);

/* The text as UTF-8. The file is in UTF-8, or in the encoding that its byte order mark names. */
char *file_read_text(const char *path, struct failure *failure);

/* The same for keys and certificates, which are ASCII among comments in any encoding. Each line is
 * stripped and ends with "\n", and blank lines are left out. */
char *file_read_ascii(const char *path, struct failure *failure);

/* The text of the file's only line that is not blank, with any spaces that it has. */
char *file_read_line(const char *path, struct failure *failure);

/* "NAME:LINE:COLUMN" of `at` in `text`, where columns count characters. */
char *file_position(const char *name, const char *text, const char *at);
