/* The text that a page shows, with that of its frames and shadow roots. */
#pragma once

#include "guest-agent/chromium/cdp/target.h"

enum {
    TEXT_WITH_OUTPUTS = 1 << 0, /* also what read-only fields show */
};

/* From a task. Adds a sentence to the array `omitted` for each thing that it leaves out. NULL if
 * the page does not answer. */
char *text_of_page(Target *page, unsigned flags, json_t *omitted, int64_t deadline);
