/* The memory in which a key may lie: OpenSSL's heap and the main thread's stack. */
#pragma once

#include <stdbool.h>

enum {
    LOCKED_HEAP_SIZE = 4 << 20,
    LOCKED_STACK_SIZE = 256 << 10,
};

/* Locks both and hands the heap to OpenSSL. -EBUSY if OpenSSL has allocated already. */
int locked_init(void);

/* Whether the caller runs on the locked stack, with room below it for OpenSSL. */
bool locked_stack_is_current(void);

/* Zeroes what earlier calls left below the caller's frame. */
void locked_stack_wipe(void);
