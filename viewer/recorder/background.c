#include "viewer/recorder/background.h"

#include <glib.h>

#include "common/turns.h"

struct task {
    background_step *work, *done;
    void *user;
};

static gboolean finish(void *user)
{
    const struct task *task = user;

    task->done(task->user);
    return G_SOURCE_REMOVE;
}

static void *serve(void *queue)
{
    turns_take(TURNS_BACKGROUND);
    for (struct task *task; (task = g_async_queue_pop(queue));) {
        if (task->work)
            task->work(task->user);
        g_idle_add_full(G_PRIORITY_DEFAULT, finish, task, g_free);
    }
    return NULL;
}

void background_run(background_step *work, background_step *done, void *user)
{
    static GAsyncQueue *queue;
    struct task task = { work, done, user };

    if (!queue) {
        queue = g_async_queue_new();
        g_thread_unref(g_thread_new("encoding", serve, queue));
    }
    g_async_queue_push(queue, g_memdup2(&task, sizeof(task)));
}
