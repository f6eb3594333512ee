/* The browser's own prompts, such as those for a passkey, a password or printing. While one is
 * open the page gets no input, and the DevTools protocol has no event for it. */
#pragma once

#include "guest-agent/chromium/cdp/target.h"

/* From a task. */
bool prompt_is_open(Target *page, int64_t deadline);

/* From a task: refuses while a file picker or a prompt keeps input from the page. */
int prompt_require_none(Target *page, int64_t deadline, struct failure *failure);
