#include "sessiond/keeper/lifecycle/opening.h"

#include <fcntl.h>

#include "common/io.h"
#include "sessiond/keeper/lifecycle/close.h"
#include "sessiond/keeper/lifecycle/warm.h"
#include "sessiond/keeper/session.h"

enum {
    LIMIT_S = 100
};

static struct call *waiting;
static guint timer;
static int feed[2] = { -1, -1 };

static gboolean on_too_slow(void *user)
{
    struct failure failure;

    timer = 0;
    failure_set(&failure, 503, "start_timeout", "the desktop did not start within %d s", LIMIT_S);
    close_after_failure(&failure);
    return G_SOURCE_REMOVE;
}

static void on_abandoned(void *user)
{
    /* The pool may give up a desktop before it is ready, and nothing has failed. */
    if (!warm_is_unclaimed())
        close_after_failure(&(struct failure){ 400, "client_gone", "whoever opened it went away" });
}

void opening_begin(struct call *call)
{
    waiting = call;
    call_on_cancel(call, on_abandoned, NULL);
    timer = g_timeout_add_seconds(LIMIT_S, on_too_slow, NULL);
}

int opening_prepare(struct failure *failure)
{
    if (session.state_fd >= 0)
        return 0;
    session.state_fd =
        open(get_text(session.host, "state_dir"), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (session.state_fd < 0)
        return fail_errno(failure, -errno, "cannot open the state directory");

    int r = io_socket_pair(&feed[FEED_VIEWER], &feed[FEED_GUEST]);
    return r < 0 ? fail_errno(failure, r, "cannot connect the viewer") : 0;
}

int opening_take_feed(enum feed_end end)
{
    return take_fd(&feed[end]);
}

bool opening_goes_on(const struct failure *failure)
{
    if (failure)
        close_after_failure(failure);
    return session.state == SESSION_STARTING;
}

void opening_succeed(void)
{
    g_clear_handle_id(&timer, g_source_remove);
    call_reply(g_steal_pointer(&waiting), MESSAGE(NULL));
}

void opening_fail(const struct failure *failure)
{
    call_fail(g_steal_pointer(&waiting), failure);
}
