/* Limits on the shape of JSON from elsewhere. Its size bounds too little: a tree can take eighty
 * times the room of its text. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum {
    BOUNDS_MAX_VALUES = 1000 * 1000,
    BOUNDS_REQUEST_DEPTH = 64,
    BOUNDS_FRAME_DEPTH = 512, /* room for a request or a page's value inside any envelope */
};

/* Whether the text nests `max_depth` deep at most and has no more than BOUNDS_MAX_VALUES values,
 * an empty list or object counting as two. Whether it is JSON at all is for the parser to say. */
bool bounds_hold(const char *text, size_t size, int max_depth);
