#include "viewer/recorder/background.h"

#include <glib.h>
#include <sched.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    NICENESS = 5,
    SLICE_NS = 20 * 1000 * 1000,
};

struct job {
    background_step *work, *done;
    void *user;
};

/* A batch thread never takes the processor as it wakes. From Linux 6.12 on, one with a long slice
 * also loses it to any that does. */
static void give_way(void)
{
    struct { /* the kernel's sched_attr, which older C libraries lack */
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t runtime, deadline, period;
    } attributes = { sizeof(attributes), SCHED_BATCH, .nice = NICENESS, .runtime = SLICE_NS };

    syscall(SYS_sched_setattr, 0, &attributes, 0);
}

static gboolean finish(void *user)
{
    const struct job *job = user;

    job->done(job->user);
    return G_SOURCE_REMOVE;
}

static void *serve(void *jobs)
{
    give_way();
    for (struct job *job; (job = g_async_queue_pop(jobs));) {
        if (job->work)
            job->work(job->user);
        g_idle_add_full(G_PRIORITY_DEFAULT, finish, job, g_free);
    }
    return NULL;
}

void background_run(background_step *work, background_step *done, void *user)
{
    static GAsyncQueue *jobs;
    struct job job = { work, done, user };

    if (!jobs) {
        jobs = g_async_queue_new();
        g_thread_unref(g_thread_new("encoding", serve, jobs));
    }
    g_async_queue_push(jobs, g_memdup2(&job, sizeof(job)));
}
