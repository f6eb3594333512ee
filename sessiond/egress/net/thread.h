#pragma once

#include <pthread.h>
#include <stdbool.h>

/* Starts a thread with a small stack, which is detached if `joinable` is NULL. */
bool thread_start(void *(*run)(void *data), void *data, pthread_t *joinable);
