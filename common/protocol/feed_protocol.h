/* What both ends of the screen feed agree on. docs/internals.md has its messages. */
#pragma once

enum {
    FEED_VERSION = 1,
    FEED_MAX_AREAS = 256, /* in one update */
};
