/* Files that the browser saves without calling them downloads: a page on Ctrl+S, and what goes
 * through its file picker, such as a printed PDF. Each is reported as a download. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "guest-agent/chromium/cdp/target.h"

/* From a task: saves the page as a PDF. */
int saves_print(Target *page, struct failure *failure);

/* Must see a new page or frame before it is resumed. True if the event is for nobody else. */
bool saves_on_event(const char *session, const char *method, json_t *params);

/* Takes `fd`, on which the file picker's module names each file once it is written. */
void saves_listen(int fd);
