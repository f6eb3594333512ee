/* What differs between two compact outlines. */
#pragma once

/* A new text with a line for each that has come ("+ ") or gone ("- "). One that only moved is the
 * same line. NULL if that would be no shorter than `now` itself. */
char *changes_between(const char *before, const char *now);
