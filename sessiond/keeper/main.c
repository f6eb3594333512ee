/* mayfly-keeper: one for each session. It holds the policy, the approvals and the deadline, and
 * outlives sessiond. Every other process of the session dies with it. */
#include <glib-unix.h>

#include "common/process.h"
#include "common/turns.h"
#include "sessiond/keeper/lifecycle/close.h"
#include "sessiond/keeper/lifecycle/start.h"
#include "sessiond/keeper/lifecycle/warm.h"
#include "sessiond/keeper/session.h"

static gboolean on_stop_signal(void *user)
{
    if (!session.id)
        _exit(1);
    if (session.opened)
        close_session("terminated", NULL);
    else
        close_after_failure(&(struct failure){ 503, "terminated", "the keeper was told to stop" });
    return G_SOURCE_CONTINUE;
}

static void on_daemon_left(void *user)
{
    if (!session.id)
        _exit(1);
    if (warm_is_unclaimed())
        close_session("terminated", NULL);
}

int main(void)
{
    struct channel *daemon = channel_new(CHANNEL_FD, on_daemon_left, NULL);

    if (chdir("/") < 0)
        return 1;
    (void)signal(SIGPIPE, SIG_IGN);
    turns_take(TURNS_SHORT);
    process_mind_children();
    g_unix_signal_add(SIGTERM, on_stop_signal, NULL);
    g_unix_signal_add(SIGINT, on_stop_signal, NULL);
    channel_serve_op(daemon, "start", start_session, NULL);
    channel_serve_op(daemon, "warm", warm_start, NULL);
    close_await();
    channel_drain(daemon, 1000);
    channel_free(daemon);
    kill(getppid(), SIGCONT); /* a stopped minder would outlast us */
    return 0;
}
