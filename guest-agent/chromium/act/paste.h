/* Putting text at a page's focus as a paste does, with no clipboard. Call these from a task. */
#pragma once

#include "guest-agent/chromium/read/element.h"

/* `element` is any in the frame that has the focus. Gives a string that says what is wrong, JSON's
 * null, or NULL if the page did not answer. */
json_t *paste_text(Target *page, const Element *element, const char *text, int64_t deadline);

/* As an input method does it, for a page that alters what is pasted. */
bool paste_compose(Target *page, const char *text, int64_t deadline);

/* Whether a page has the keyboard, and not the address bar, a dialog or another program. */
bool paste_has_page(void);

/* The action `insert_text`, if so. */
int paste_at_focus(const char *text, struct failure *failure);
