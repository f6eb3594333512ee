#pragma once

#include <jansson.h>
#include <stdint.h>

/* Tells the spec's webhook, if it has one, that this approval waits. */
void notify_approval(const json_t *approval, uint32_t serial);

/* Gives up on the deliveries that are still being tried. */
void notify_stop(void);
