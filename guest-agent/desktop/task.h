/* Work of many steps, written as straight code.
 *
 * A task has a stack of its own and runs on the main loop's thread. It gives way only inside
 * task_wait and task_yield, so it needs no locks, but must not keep a borrowed pointer across a
 * wait. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/channel.h"

#define TASK_FOREVER INT64_MAX

/* Runs `body` from the main loop's next turn. */
void task_start(void (*body)(void *user), void *user);

/* A call's whole handling: answers or hands on `call` as its last step, and borrows `request`. */
typedef void task_handler(struct call *call, struct message *request);

/* Serves each call of `op` in a task of its own, whose waits all end if the call is cancelled. */
void task_serve(struct channel *channel, const char *op, task_handler *handler);

/* Gives way until task_wake or `deadline`, on clock_ms. False, at once, if task_is_over. */
bool task_wait(int64_t deadline);

/* Whether `deadline` has passed, or this task's call was cancelled. */
bool task_is_over(int64_t deadline);

/* Gives way until task_wake finds `*done`, even if this task's call was cancelled. */
void task_join(const bool *done);

/* Gives way for `ms`, or until this task's call is cancelled. */
void task_sleep(int64_t ms);

/* Gives way for one turn of the main loop. */
void task_yield(void);

/* Makes every waiting task look again, from the main loop's next turn. */
void task_wake(void);

/* Waits for `condition`, and yields whether it came true by `deadline`. */
#define TASK_UNTIL(condition, deadline)  \
    ({                                   \
        int64_t until = (deadline);      \
        bool met = (condition);          \
        while (!met && task_wait(until)) \
            met = (condition);           \
        met;                             \
    })
