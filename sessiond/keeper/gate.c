#include "sessiond/keeper/gate.h"

#include <string.h>

#include "sessiond/keeper/checkpoints/checkpoints.h"
#include "sessiond/keeper/checkpoints/fork.h"
#include "sessiond/keeper/checkpoints/reset.h"
#include "sessiond/keeper/checkpoints/saved.h"
#include "sessiond/keeper/drive/batch.h"
#include "sessiond/keeper/drive/relay.h"
#include "sessiond/keeper/drive/retries.h"
#include "sessiond/keeper/history.h"
#include "sessiond/keeper/lifecycle/close.h"
#include "sessiond/keeper/lifecycle/deadline.h"
#include "sessiond/keeper/lifecycle/pause.h"
#include "sessiond/keeper/named_tokens.h"
#include "sessiond/keeper/oversight/approvals.h"
#include "sessiond/keeper/oversight/links.h"
#include "sessiond/keeper/oversight/permits.h"
#include "sessiond/keeper/oversight/safety.h"
#include "sessiond/keeper/oversight/takeover.h"
#include "sessiond/keeper/oversight/watchers.h"
#include "sessiond/keeper/session.h"
#include "sessiond/keeper/status.h"

enum {
    MAX_BUSY_AGENT_REQUESTS = 128,
    STATUS_PATIENCE_MS = 500 /* well short of where a list calls a session unresponsive */
};

enum reach {
    REACH_KEEPER, /* works in any state */
    REACH_MANAGE, /* needs a desktop, running or paused, that nothing else is changing */
    REACH_LOOK,   /* needs a running guest; hidden from the agent during a takeover */
    REACH_TOUCH,  /* needs a running guest; refused to all during a takeover */
};

struct operation {
    const char *name;
    void (*run)(struct client *client);
    enum reach reach;
    const char *grant; /* also its name in an {"action": …} approval rule */
    bool alone;        /* not while a checkpoint is being taken */
};

static const struct operation operations[] = {
    { "status", status_get },
    { "caller", status_get_caller },
    { "update", status_update, REACH_MANAGE },
    { "close", close_on_request },
    { "pause", pause_on_request, REACH_MANAGE, .alone = true },
    { "resume", pause_resume, REACH_MANAGE, .alone = true },
    { "token_add", named_tokens_add },
    { "token_list", named_tokens_list },
    { "token_revoke", named_tokens_revoke },
    { "vnc", watchers_attach },
    { "events", history_events },
    { "recording", history_recording },
    { "picture", history_picture },
    { "approvals", approvals_list },
    { "approval", approvals_get },
    { "approval_picture", approvals_picture },
    { "decide", approvals_decide },
    { "take_over", takeover_begin, REACH_MANAGE },
    { "hand_back", takeover_end, REACH_MANAGE },
    { "checkpoint", checkpoints_create, REACH_MANAGE },
    { "checkpoints", checkpoints_list },
    { "checkpoint_delete", checkpoints_delete, REACH_MANAGE },
    { "export", saved_export, REACH_MANAGE },
    { "fork_plan", fork_plan },
    { "origin", fork_origin },
    { "fork", fork_stream, REACH_MANAGE },
    { "reset", reset_on_request, REACH_TOUCH, .alone = true },
    { "actions", batch_submit, REACH_TOUCH },
    { "cancel", retry_cancel },
    { "safety", safety_check, REACH_TOUCH },
    { "screenshot", relay_query, REACH_LOOK },
    { "page", relay_query, REACH_LOOK },
    { "console", relay_query, REACH_LOOK },
    { "browser_state", relay_query, REACH_LOOK },
    { "network_log", relay_query, REACH_LOOK, "cdp" },
    { "exec", relay_exec, REACH_TOUCH, "exec" },
    { "file_get", relay_file_get, REACH_LOOK, "files" },
    { "file_put", relay_file_put, REACH_TOUCH, "files" },
    { "downloads", relay_query, REACH_LOOK, "files" },
    { "diff", relay_diff, REACH_LOOK, "files" },
    { "clipboard_get", relay_clipboard_get, REACH_LOOK, "clipboard" },
    { "clipboard_put", relay_clipboard_put, REACH_TOUCH, "clipboard" },
    { "cdp", relay_cdp, REACH_TOUCH, "cdp" },
};

static bool intrudes(const struct client *client)
{
    return client->operation->reach == REACH_TOUCH ||
           (client->operation->reach == REACH_LOOK && client->role == ROLE_AGENT);
}

int gate_check_state(const struct client *client, struct failure *failure)
{
    if (session.state == SESSION_CLOSING && client->operation->run != close_on_request)
        return close_explain(failure);
    if (session.state == SESSION_STARTING && client->operation->reach != REACH_KEEPER)
        return refuse(failure, 409, "starting", "the desktop is starting; try again in a moment");
    if (takeover_is_active() && intrudes(client))
        return takeover_explain(failure);
    /* A reset is also the way out of a pause, unless nothing can be recorded. */
    if (session.state == SESSION_PAUSED && client->operation->reach >= REACH_LOOK &&
        (client->operation->run != reset_on_request || session.record_trouble))
        return pause_explain(failure);
    return 0;
}

/* A repeat starts nothing, so it may wait for its outcome during a takeover or a pause. */
static bool is_repeat(const struct client *client)
{
    return (client->operation->run == batch_submit || client->operation->run == safety_check) &&
           session.state != SESSION_CLOSING && retry_is_repeat(client);
}

static int check(struct client *client, struct failure *failure)
{
    const char *grant = client->operation->grant;
    int r = client->role == ROLE_LINK ? link_check(client, failure)
                                      : named_tokens_check(client, failure);

    if (r == 0 && is_repeat(client))
        return 0;
    r = r ?: gate_check_state(client, failure);
    if (r < 0)
        return r;
    if ((client->operation->alone && checkpoints_are_busy()) ||
        ((client->operation->alone || client->operation->reach == REACH_MANAGE) &&
         reset_is_under_way()))
        return refuse(failure, 409, "busy",
                      "a checkpoint or reset is under way; try again in a moment");
    if (grant && client->role != ROLE_OWNER && !session_has_grant(grant))
        return refuse(failure, 403, "grant_required",
                      "this session was opened without the \"%s\" grant", grant);
    /* Leaves connections for the people who watch and decide. */
    if (client->role == ROLE_AGENT && clients_count(CLIENT_INTRUDES) >= MAX_BUSY_AGENT_REQUESTS)
        return refuse(failure, 429, "rate_limited", "the agent may have %d requests under way",
                      MAX_BUSY_AGENT_REQUESTS);
    return 0;
}

static void run_allowed(struct client *client)
{
    struct failure failure;

    if (gate_check_state(client, &failure) < 0)
        client_fail(client, &failure);
    else
        client->operation->run(client);
}

/* False once the client is refused. */
static bool admit(struct client *client)
{
    struct failure failure;

    client->traits = 0;
    if (check(client, &failure) < 0) {
        client_fail(client, &failure);
        return false;
    }
    client->traits = intrudes(client) ? CLIENT_INTRUDES : 0;
    if (client->operation->reach >= REACH_LOOK && !client->passive) {
        client->traits |= CLIENT_BUSY;
        deadline_note_activity();
    }
    return true;
}

static void ask_or_run(struct client *client)
{
    int64_t timeout_s =
        client->role == ROLE_OWNER ? 0 : approval_rule_for(client->operation->grant);

    if (timeout_s > 0)
        permit_ask(client, client->operation->name, timeout_s, run_allowed);
    else
        client->operation->run(client);
}

/* A batch finds its own place behind a click, and whoever stops the agent waits for no page. */
static bool follows_clicks(const struct operation *operation)
{
    if (operation->reach == REACH_KEEPER)
        return operation->run == status_get; /* it names the page */
    return operation->run != batch_submit && operation->run != takeover_begin &&
           operation->run != takeover_end && operation->run != pause_on_request;
}

/* A request that waits behind a click. The timer is for a guest that is frozen meanwhile. */
struct follower {
    struct client *client;
    guint timer;
};

static gboolean let_follow(void *user)
{
    struct follower *follower = user;
    struct client *client = follower->client;

    follower->timer = 0;
    if (client_is_waiting(client) && admit(client))
        ask_or_run(client);
    client_release(client);
    return G_SOURCE_REMOVE;
}

static void on_caught_up(struct message *answer, const struct failure *failure, void *user)
{
    g_autofree struct follower *follower = user;

    if (follower->timer) {
        g_source_remove(follower->timer);
        let_follow(follower);
    }
}

static void follow_click(struct client *client)
{
    struct follower *follower = g_new(struct follower, 1);
    unsigned ms = client->operation->run == status_get ? STATUS_PATIENCE_MS : CLICK_PATIENCE_MS;

    *follower = (struct follower){ client_hold(client), g_timeout_add(ms, let_follow, follower) };
    guest_call("catch_up", MESSAGE(NULL), on_caught_up, follower);
}

/* A screenshot's `passive` is for us, and its other options are for the guest. */
static bool take_passive(struct client *client)
{
    json_t *passive = json_object_get(client->query, "passive");

    if (passive && !json_is_boolean(passive)) {
        client_refuse(client, 400, "invalid_field", "query.passive: must be true or false");
        return false;
    }
    client->passive = json_is_true(passive);
    json_object_del(client->query, "passive");
    return true;
}

void gate_enter(struct client *client, const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(operations) && !client->operation; i++)
        if (strcmp(operations[i].name, name) == 0)
            client->operation = &operations[i];
    if (!client->operation) {
        client_refuse(client, 501, "unknown_op", "this session began under an older release");
        return;
    }
    if ((strcmp(name, "screenshot") == 0 && !take_passive(client)) || !admit(client))
        return;
    if (session.clicks_under_way > 0 && session.state == SESSION_RUNNING &&
        follows_clicks(client->operation))
        follow_click(client);
    else
        ask_or_run(client);
}
