#pragma once

#include <stdint.h>

/* The memory that is free for more guests, on the host and in our own cgroups. */
int64_t room_available_mb(void);
