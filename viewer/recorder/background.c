#include "viewer/recorder/background.h"

#include <glib.h>

#include "common/turns.h"

struct job {
    background_step *work, *done;
    void *user;
};

static gboolean finish(void *user)
{
    const struct job *job = user;

    job->done(job->user);
    return G_SOURCE_REMOVE;
}

static void *serve(void *jobs)
{
    turns_take(TURNS_BACKGROUND);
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
