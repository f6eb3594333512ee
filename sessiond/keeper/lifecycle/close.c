#include "sessiond/keeper/lifecycle/close.h"

#include <string.h>

#include "common/log.h"
#include "keys/evidence/kept.h"
#include "sessiond/keeper/checkpoints/reset.h"
#include "sessiond/keeper/drive/batch.h"
#include "sessiond/keeper/lifecycle/desktop.h"
#include "sessiond/keeper/lifecycle/helper.h"
#include "sessiond/keeper/lifecycle/opening.h"
#include "sessiond/keeper/network.h"
#include "sessiond/keeper/observed.h"
#include "sessiond/keeper/oversight/approvals.h"
#include "sessiond/keeper/oversight/notify.h"
#include "sessiond/keeper/session.h"
#include "sessiond/sandbox/risks.h"
#include "sessiond/state/ending.h"

enum {
    LAST_PAINT_MS = 150,
    LAST_FRAME_PATIENCE_MS = 2000
};

static struct {
    const char *reason;
    char *by;
    struct failure cause;
    GQueue asking; /* the clients that wait for the receipt */
    guint patience;
    int parts_left;
    bool disk_key_destroyed;
    bool over;
} closing;

int close_explain(struct failure *failure)
{
    json_auto_t *ending = json_pack("{s:s}", "reason", closing.reason);

    return ending_explain(ending, failure);
}

static void issue_receipt(json_t *summary, bool keys_destroyed)
{
    json_auto_t *risks = host_risks();
    json_auto_t *receipt = ending_write(session.state_fd, session.entry,
                                        &(struct ending){ closing.reason, keys_destroyed, summary,
                                                          risks, observed_unfinished_downloads() });
    struct client *client;

    while ((client = g_queue_pop_head(&closing.asking))) {
        if (receipt)
            client_reply(client, MESSAGE(json_incref(receipt)));
        else
            client_refuse(client, 500, "internal",
                          "the session ended, but its receipt could not be signed");
        client_release(client);
    }
    log_info("session %s has ended: %s", session.id, closing.reason);
}

static void on_record_finished(json_t *summary, bool key_destroyed, void *user)
{
    g_autofree char *kept = kept_path(session.id);

    if (session.opened)
        issue_receipt(summary, key_destroyed && closing.disk_key_destroyed);
    else
        unlinkat(session.state_fd, kept, 0);
    record_free(g_steal_pointer(&session.record));
    entry_remove(session.state_fd, session.id);
    opening_fail(&closing.cause);
    clients_drain();
    closing.over = true;
}

static void on_part_gone(void *user)
{
    if (--closing.parts_left > 0)
        return;
    record_log(session.record, "close",
               json_pack("{s:s*, s:s, s:s*}", "by", closing.by, "reason", closing.reason, "error",
                         closing.cause.status ? closing.cause.message : NULL));
    if (session.record)
        record_finish(session.record, on_record_finished);
    else
        on_record_finished(NULL, true, NULL);
}

static void on_desktop_gone(bool key_destroyed, void *user)
{
    closing.disk_key_destroyed = key_destroyed;
    on_part_gone(NULL);
}

static gboolean end_viewer(void *user)
{
    g_clear_handle_id(&closing.patience, g_source_remove);
    helper_end(g_steal_pointer(&session.viewer), on_part_gone, NULL);
    return G_SOURCE_REMOVE;
}

static void on_last_frame(struct message *reply, const struct failure *failure, void *user)
{
    if (session.viewer)
        end_viewer(NULL);
}

static gboolean tear_down(void *user)
{
    closing.parts_left = 4;
    reset_abandon(on_part_gone, NULL);
    network_end(on_part_gone, NULL);
    if (session.viewer && session.opened) {
        channel_call(session.viewer->channel, "flush", MESSAGE(NULL), on_last_frame, NULL);
        closing.patience = g_timeout_add(LAST_FRAME_PATIENCE_MS, end_viewer, NULL);
    } else {
        end_viewer(NULL);
    }
    desktop_destroy(on_desktop_gone, NULL);
    return G_SOURCE_REMOVE;
}

static void on_screen_current(struct message *reply, const struct failure *failure, void *user)
{
    if (closing.parts_left == 0 && closing.patience) {
        g_clear_handle_id(&closing.patience, g_source_remove);
        tear_down(NULL);
    }
}

static gboolean on_screen_too_slow(void *user)
{
    on_screen_current(NULL, NULL, NULL);
    return G_SOURCE_REMOVE;
}

void close_session(const char *reason, const char *by)
{
    bool was_running = session.state == SESSION_RUNNING;
    struct failure ended;

    if (session.state == SESSION_CLOSING)
        return;
    session.state = SESSION_CLOSING;
    closing.reason = reason;
    closing.by = g_strdup(by);
    close_explain(&ended);
    batch_interrupt(&ended, false);
    approvals_cancel_all();
    notify_stop();
    if (!was_running || closing.cause.status) {
        g_idle_add_full(G_PRIORITY_DEFAULT, tear_down, NULL, NULL);
        return;
    }
    /* Lets the last action reach the screen, and so the recording. Whoever closes just after a
     * click counts on the page having had it. */
    unsigned click_ms = by && session.clicks_under_way > 0 ? CLICK_PATIENCE_MS : 0;
    closing.patience = g_timeout_add(click_ms + LAST_PAINT_MS * 2, on_screen_too_slow, NULL);
    guest_call("settle",
               MESSAGE(json_pack("{s:i, s:i}", "quiet_ms", LAST_PAINT_MS / 2, "max_ms",
                                 batch_may_still_paint() ? LAST_PAINT_MS : 0)),
               on_screen_current, NULL);
}

void close_after_failure(const struct failure *failure)
{
    if (session.state == SESSION_CLOSING)
        return;
    closing.cause = *failure;
    /* These quote the spec, a saved state or a program's output. Whoever asked gets the message. */
    bool has_content = failure->status < 500 ||
                       g_strv_contains(NAMES("browser_failed", "browser_sandbox", "display_failed",
                                             "guest_ended", "navigation_failed"),
                                       failure->code);
    log_warning("session %s failed: %s", session.id,
                has_content ? failure->code : failure->message);
    close_session(g_str_equal(failure->code, "out_of_memory") ? "memory" : "failed", NULL);
}

void close_on_request(struct client *client)
{
    g_queue_push_tail(&closing.asking, client_hold(client));
    close_session("closed", client->by);
}

void close_await(void)
{
    while (!closing.over)
        g_main_context_iteration(NULL, TRUE);
}
