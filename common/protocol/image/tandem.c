#include "common/protocol/image/tandem.h"

#include <glib.h>
#include <pthread.h>
#include <sched.h>
#include <stdbool.h>

static struct {
    bool started;
    pthread_t thread;
    GMutex lock; /* held while it works */
    GCond offered;
    tandem_work *work;
    void *user;
} helper;

static void *help(void *unused)
{
    g_mutex_lock(&helper.lock);
    for (;;) {
        if (helper.work)
            helper.work(1, helper.user);
        helper.work = NULL;
        g_cond_wait(&helper.offered, &helper.lock);
    }
    return NULL;
}

/* Left to itself, the scheduler often queues a thread behind the one that woke it. */
static bool place_helper(void)
{
    cpu_set_t others;

    if (sched_getaffinity(0, sizeof(others), &others) < 0)
        return false;
    CPU_CLR(sched_getcpu(), &others);
    if (CPU_COUNT(&others) == 0)
        return false;
    helper.started = helper.started || pthread_create(&helper.thread, NULL, help, NULL) == 0;
    return helper.started && pthread_setaffinity_np(helper.thread, sizeof(others), &others) == 0;
}

static void set_offer(tandem_work *work, void *user)
{
    g_mutex_lock(&helper.lock);
    helper.work = work;
    helper.user = user;
    g_mutex_unlock(&helper.lock);
}

void tandem_run(tandem_work *work, void *user)
{
    if (place_helper()) {
        set_offer(work, user);
        g_cond_signal(&helper.offered);
    }
    work(0, user);
    set_offer(NULL, NULL);
}
