/* Hands what is new in the record to mayfly-sealer, every few seconds while there is some. */
#pragma once

#include "common/channel.h"
#include "keys/record/contents.h"

/* Takes `fd`, the sealer's channel. */
void handover_start(const struct contents *contents, int fd);

/* The contents have grown. */
void handover_wake(void);

/* Runs `done` once the sealer has taken everything or is gone: at once if there is none. */
void handover_finish(channel_event *done, void *user);
