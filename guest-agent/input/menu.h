/* The browser opens a context menu some time after its page has handled the click: it first asks
 * about the clipboard and the spelling. No round trip waits for that. */
#pragma once

#include <stdint.h>

void menu_start(void);

/* Call before the press. */
void menu_expect(void);

/* After a right press on the browser that began at `since_ms` on the wall clock: waits until a menu
 * is open, or the page has refused one, or for a moment at most. */
void menu_await(int64_t since_ms);
