#include "sessiond/keeper/core/helper.h"

#include <signal.h>

#include "common/log.h"
#include "common/process.h"
#include "sessiond/keeper/core/session.h"
#include "sessiond/machine/uid.h"

static void on_hang_up(void *user)
{
    const struct helper *helper = user;
    struct failure failure;

    failure_set(&failure, 500, "internal", "%s ended unexpectedly", helper->name);
    if (helper->dismissed)
        return;
    /* A call to it may have failed first, without naming it. */
    if (session.state == SESSION_CLOSING)
        log_warning("session %s: %s", session.id, failure.message);
    session_fail(&failure);
}

struct helper *helper_start(const char *name, struct failure *failure)
{
    pid_t pid;
    int fd;
    int r = process_spawn_helper(name, NULL, uid_for_helpers(), &pid, &fd);

    if (r < 0) {
        fail_errno(failure, r, "cannot start %s", name);
        return NULL;
    }

    struct helper *helper = g_new0(struct helper, 1);
    *helper = (struct helper){ name, pid, channel_new(fd, on_hang_up, helper) };
    return helper;
}

void helper_dismiss(struct helper *helper)
{
    if (helper)
        helper->dismissed = true;
}

static void on_reaped(GPid pid, int status, void *user)
{
    struct helper *helper = user;

    channel_free(helper->channel);
    if (helper->on_gone)
        helper->on_gone(helper->user);
    g_free(helper);
}

void helper_end(struct helper *helper, channel_event *on_gone, void *user)
{
    if (!helper) {
        if (on_gone)
            on_gone(user);
        return;
    }
    helper->dismissed = true;
    helper->on_gone = on_gone;
    helper->user = user;
    /* Nobody has reaped it before now, so the pid is still its own. */
    kill(helper->pid, SIGKILL);
    g_child_watch_add(helper->pid, on_reaped, helper);
}

static gboolean end_now(void *slot)
{
    struct helper *helper = g_steal_pointer((struct helper **)slot);

    if (helper) {
        g_clear_handle_id(&helper->patience, g_source_remove);
        helper_end(helper, helper->on_gone, NULL);
    }
    return G_SOURCE_REMOVE;
}

static void on_last_reply(struct message *reply, const struct failure *failure, void *slot)
{
    end_now(slot);
}

void helper_end_after(struct helper **slot, const char *op, unsigned ms, channel_event *on_gone)
{
    (*slot)->on_gone = on_gone;
    (*slot)->patience = g_timeout_add(ms, end_now, slot);
    channel_call((*slot)->channel, op, MESSAGE(NULL), on_last_reply, slot);
}
