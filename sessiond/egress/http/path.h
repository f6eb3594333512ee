/* Request paths against patterns in which * stands for any text.
 *
 * Servers differ in which spellings they take for one path. So a rule that holds a request back
 * matches if any server might read the path that way, and one that lets something through matches
 * only the spelling that it names. */
#pragma once

#include <stdbool.h>

/* Whether servers would disagree on it too much to say what it asks for. */
bool path_is_ambiguous(const char *path);

bool path_may_match(const char *pattern, const char *path);
/* Whether it may be the pattern's own handler with more after it, as Rails reads /pay.json and PHP
 * reads /pay.php/more. */
bool path_may_extend(const char *pattern, const char *path);

bool path_matches_exactly(const char *pattern, const char *path);

/* Whether no * of the pattern has to stand for a slash or a parameter. */
bool path_has_shape(const char *pattern, const char *path);
