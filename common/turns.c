#include "common/turns.h"

#include <sched.h>
#include <stdint.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    SHORT_NS = 200 * 1000,
    BACKGROUND_NS = 20 * 1000 * 1000,
    BACKGROUND_NICENESS = 5,
};

void turns_take(enum turns turns)
{
    struct { /* the kernel's sched_attr, which older C libraries lack */
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t runtime, deadline, period;
    } attributes = { sizeof(attributes), SCHED_BATCH, .nice = BACKGROUND_NICENESS,
                     .runtime = BACKGROUND_NS };

    if (turns != TURNS_BACKGROUND) {
        /* The operator's choice of policy and niceness stands. */
        if (sched_getscheduler(0) != SCHED_OTHER)
            return;
        attributes.policy = SCHED_OTHER;
        attributes.nice = getpriority(PRIO_PROCESS, 0);
        attributes.runtime = turns == TURNS_SHORT ? SHORT_NS : 0;
    }
    syscall(SYS_sched_setattr, 0, &attributes, 0);
}
