/* What a page has asked the browser for, and has not got yet: a navigation, a window, a picker. */
#pragma once

#include "guest-agent/chromium/cdp/target.h"

void expected_on_event(const Target *target, const char *method, json_t *params);

/* Until when one of them is still expected, on clock_ms; or when the last one came. */
int64_t expected_until(void);

/* Goes up whenever a page opens a tab or a window. */
unsigned expected_count_windows(void);
