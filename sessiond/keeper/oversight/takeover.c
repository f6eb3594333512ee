#include "sessiond/keeper/oversight/takeover.h"

#include "common/clock.h"
#include "sessiond/keeper/drive/batch.h"
#include "sessiond/keeper/lifecycle/deadline.h"
#include "sessiond/keeper/lifecycle/pause.h"
#include "sessiond/keeper/observed.h"
#include "sessiond/keeper/oversight/approvals.h"
#include "sessiond/keeper/oversight/links.h"
#include "sessiond/keeper/oversight/permits.h"
#include "sessiond/keeper/oversight/watchers.h"
#include "sessiond/keeper/session.h"

static struct {
    char *by; /* NULL while the agent has control */
    enum role role;
    uint32_t serial;
    int64_t since_wall_ms;
} hold;

bool takeover_is_active(void)
{
    return hold.by;
}

bool takeover_is_held_by(const struct client *client)
{
    return hold.by && hold.role == client->role && hold.serial == client->serial;
}

int takeover_explain(struct failure *failure)
{
    return refuse(failure, 409, "takeover",
                  "a person has control of the desktop; wait until the status shows no takeover, "
                  "then take a new screenshot");
}

json_t *takeover_json(const struct client *client)
{
    if (!hold.by)
        return json_null();
    return json_pack("{s:s, s:o, s:b}", "by", hold.by, "since", clock_json(hold.since_wall_ms),
                     "yours", takeover_is_held_by(client));
}

static void cut_if_intruding(struct client *client, void *failure)
{
    if (client->traits & CLIENT_INTRUDES)
        client_cut(client, failure);
}

static void reply_with_state(struct client *client)
{
    client_reply(client, MESSAGE(json_pack("{s:o}", "takeover", takeover_json(client))));
}

static void on_agent_stopped(struct message *reply, const struct failure *failure, void *user)
{
    struct client *client = user;

    if (failure)
        client_refuse(client, 500, "not_frozen",
                      "you have control, but the agent's commands may still run: %s",
                      failure->message);
    else
        reply_with_state(client);
    client_release(client);
}

static void announce(const struct client *client, bool active)
{
    record_log(session.record, "takeover",
               json_pack("{s:s, s:b}", "by", client->by, "active", active));
    approvals_note_takeover();
    links_cut_ended();
    deadline_note_activity();
}

void takeover_begin(struct client *client)
{
    struct failure failure;

    if (link_check_takeover(client, &failure) < 0 ||
        (session.state == SESSION_PAUSED && pause_explain(&failure) < 0)) {
        client_fail(client, &failure);
        return;
    }
    if (takeover_is_held_by(client)) {
        reply_with_state(client);
        return;
    }
    /* Another reviewer may take it from the first, who may have gone home with it. */
    watchers_release_input();
    g_free(hold.by);
    hold.by = g_strdup(client->by);
    hold.role = client->role;
    hold.serial = client->serial;
    hold.since_wall_ms = clock_wall_ms();
    announce(client, true);

    takeover_explain(&failure);
    batch_interrupt(&failure, true);
    clients_visit(cut_if_intruding, &failure);
    permits_cancel_orphans();
    guest_call("release", MESSAGE(json_pack("{s:i}", "client", 0)), NULL, NULL);
    guest_call("freeze_exec", MESSAGE(json_pack("{s:b}", "frozen", true)), on_agent_stopped,
               client_hold(client));
}

static void on_clipboard_cleared(struct message *reply, const struct failure *failure, void *user)
{
    if (!hold.by && session.guest)
        guest_call("freeze_exec", MESSAGE(json_pack("{s:b}", "frozen", false)), NULL, NULL);
}

void takeover_end(struct client *client)
{
    struct failure failure;

    if (link_check_takeover(client, &failure) < 0) {
        client_fail(client, &failure);
        return;
    }
    if (hold.by) {
        watchers_release_input();
        g_clear_pointer(&hold.by, g_free);
        observed_forget_recent();
        announce(client, false);
        /* The guest takes this before any paste of the agent's. Commands have to wait for it. */
        guest_call("clipboard_clear", MESSAGE(NULL), on_clipboard_cleared, NULL);
        batch_continue_after_takeover();
    }
    reply_with_state(client);
}
