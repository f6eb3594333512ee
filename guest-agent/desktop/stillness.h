/* Whether the screen is at rest, carets and spinners aside. Call the waiting ones from a task. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Follows the screen. Tasks wake when it changes. */
void stillness_start(void);

/* When the screen last changed in a way worth waiting for, on clock_ms. */
int64_t stillness_since(void);

/* Waits until it has been still for `quiet_ms`. False if `deadline` came first. */
bool stillness_await(int64_t quiet_ms, int64_t deadline);

/* Whether more than a caret differs from the last screen_mark; and the wait for that. */
bool stillness_has_changed(void);
bool stillness_await_change(int64_t deadline);
