/* The requests that wait for a person's approval, as the keeper last listed them. */
#pragma once

#include "common/channel.h"

/* Serves `held`. `on_change` runs after each new list. */
void held_serve(struct channel *channel, void (*on_change)(void));

/* The id of the approval that holds such a request, lent until the next list, or NULL. */
const char *held_find(const char *method, const char *address);

/* When the newest of them was held, on clock_ms, or 0 if none is. */
int64_t held_since(void);
