/* The operator's log on standard error: one line each, JSON if MAYFLY_LOG=json.
 * Session content (URLs, typed text, file names) belongs in the audit log, never here. */
#pragma once

#include "common/scope.h"

void log_info(const char *format, ...) PRINTF(1, 2);
void log_warning(const char *format, ...) PRINTF(1, 2);

/* Appends the text of the negative errno `error`, and returns `error`. */
int log_errno(int error, const char *format, ...) PRINTF(2, 3);
