/* Deciding when the screen shows the outcome of a batch. Call the waiting ones from a task. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/channel.h"

/* Follows the screen, and serves `begin` and `settle`. */
void settle_start(struct channel *channel);

/* The keeper sends a batch's first action without waiting for the answer to `begin`. */
void settle_await_baseline(void);

/* Waits until the screen alone has been still for `quiet_ms`. False if `deadline` came first. */
bool settle_screen(int64_t quiet_ms, int64_t deadline);

/* Waits until the screen differs from what it was at the last screen_mark. */
bool settle_await_change(int64_t deadline);
