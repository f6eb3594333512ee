#include "sessiond/keeper/lifecycle/start.h"

#include <string.h>

#include "common/log.h"
#include "sessiond/keeper/checkpoints/saved.h"
#include "sessiond/keeper/lifecycle/close.h"
#include "sessiond/keeper/lifecycle/deadline.h"
#include "sessiond/keeper/lifecycle/desktop.h"
#include "sessiond/keeper/lifecycle/helper.h"
#include "sessiond/keeper/lifecycle/opening.h"
#include "sessiond/keeper/lifecycle/pause.h"
#include "sessiond/keeper/lifecycle/warm.h"
#include "sessiond/keeper/network.h"
#include "sessiond/keeper/oversight/watchers.h"
#include "sessiond/keeper/session.h"
#include "sessiond/sandbox/uid.h"
#include "sessiond/spec/spec.h"
#include "sessiond/state/ending.h"

static bool warm;
static GBytes *browser_state;
static bool url_comes_last;    /* after a saved state's own tabs */
static int parts_starting = 2; /* egress, and the guest or, if warm, the record */
static int parts_showing = 2;  /* the viewer and the desktop */

static void hand_over(const struct failure *failure, void *user)
{
    struct failure trouble;

    if (!opening_goes_on(failure) || --parts_showing > 0)
        return;
    session.state = SESSION_RUNNING;

    int r = deadline_start();
    if (r < 0) {
        fail_errno(&trouble, r, "cannot set the session's deadline");
        close_after_failure(&trouble);
        return;
    }
    session.opened = true;
    log_info("session %s is open%s", session.id, warm ? ", from the pool" : "");
    opening_succeed();
    /* The video begins here, so a starting desktop has the processor to itself. It has the screen
     * from before the first action, however soon that comes. */
    channel_call(session.viewer->channel, "feed",
                 MESSAGE(NULL, NULL, { opening_take_feed(FEED_VIEWER) }, 1), NULL, NULL);
    channel_call(session.viewer->channel, "flush", MESSAGE(NULL), NULL, NULL);
}

static void on_navigated(struct message *reply, const struct failure *failure, void *user)
{
    g_free(session.page_error);
    session.page_error = failure ? g_strdup(failure->message) : NULL;
    hand_over(NULL, NULL);
}

static void on_desktop_shown(const struct failure *failure, void *user)
{
    if (url_comes_last && opening_goes_on(failure))
        guest_call("act",
                   MESSAGE(json_pack("{s:{s:s, s:s}}", "action", "type", "navigate", "url",
                                     get_text(session.spec, "url"))),
                   on_navigated, NULL);
    else
        hand_over(failure, NULL);
}

static void on_network_attached(const struct failure *failure, void *user)
{
    if (!opening_goes_on(failure))
        return;
    if (warm)
        warm_show(hand_over);
    else
        desktop_show(opening_take_feed(FEED_GUEST), g_steal_pointer(&browser_state),
                     on_desktop_shown, NULL);
}

static void on_part_started(const struct failure *failure, void *user)
{
    if (opening_goes_on(failure) && --parts_starting == 0)
        network_attach_guest(on_network_attached, NULL);
}

static void on_viewer_started(struct message *reply, const struct failure *failure, void *user)
{
    hand_over(failure, NULL);
}

static void on_record_started(struct message *reply, const struct failure *failure, void *user)
{
    on_part_started(failure, NULL);
}

static void on_imported(struct message *reply, const struct failure *failure, void *user)
{
    browser_state = g_steal_pointer(&reply->blob);
    url_comes_last &= browser_state != NULL;
    if (opening_goes_on(failure))
        desktop_boot(on_part_started, NULL);
}

static int start_viewer(struct failure *failure)
{
    AUTO_CLOSE int video = record_video_fd(session.record);

    if (video < 0)
        return fail_errno(failure, video, "cannot connect the viewer");
    session.viewer = session.viewer ?: helper_start("mayfly-viewer", failure);
    if (!session.viewer)
        return -ECHILD;
    watchers_serve(session.viewer->channel);
    channel_call(session.viewer->channel, "start",
                 MESSAGE(json_pack("{s:O, s:I}", "screen", json_object_get(session.spec, "screen"),
                                   "origin_ms", (json_int_t)record_origin_ms(session.record)),
                         NULL, { take_fd(&video) }, 1),
                 on_viewer_started, NULL);
    return 0;
}

static void on_record_failed(const struct failure *failure, void *user)
{
    if (session.opened && failure->status == RECORD_NO_ROOM)
        pause_for_record(failure->message);
    else
        close_after_failure(failure);
}

static int start_record(const char *by, struct failure *failure)
{
    struct record_plan plan = {
        session.id, session.state_fd, get_int(session.spec, "record_mb"), uid_for_helpers(),
        json_object_get(json_object_get(session.spec, "keep"), "recipients")
    };

    session.record = record_start(&plan, on_record_failed, NULL, failure);
    record_log(session.record, "open",
               json_pack("{s:s, s:o}", "by", by, "spec", spec_redact(session.spec)));
    return session.record ? 0 : -ECHILD;
}

static int enter_state_directory(struct failure *failure)
{
    if (opening_prepare(failure) < 0)
        return -EIO;

    int r = clients_listen();
    /* The entry comes last: a daemon that finds one without a socket takes us for dead. */
    r = r ?: ending_reserve(session.state_fd, session.id);
    r = r ?: entry_write(session.state_fd, session.entry);
    if (r == -ENOSPC || r == -EDQUOT)
        return refuse(failure, 503, "no_room", "the disk of the state directory is full");
    return r < 0 ? fail_errno(failure, r, "cannot write in the state directory") : 0;
}

/* Gives the desktop that waited in the pool all that belongs to its owner. */
static void claim_desktop(const char *by)
{
    struct failure failure;

    warm = true;

    int r = warm_claim(&failure);
    if (r < 0)
        opening_fail(&failure); /* this one, even if a close is under way for another */
    if (r < 0 || start_record(by, &failure) < 0 || enter_state_directory(&failure) < 0 ||
        start_viewer(&failure) < 0) {
        close_after_failure(&failure);
        return;
    }
    record_await_start(session.record, on_record_started);
    network_start(on_part_started, NULL);
}

/* The guest takes longest, so it goes first, unless it must wait for a disk to be imported. */
static int start_programs(const char *by, bool disk_is_new, struct failure *failure)
{
    if (enter_state_directory(failure) < 0 || !(session.vault = desktop_new_vault(failure)))
        return -EIO;
    if (disk_is_new)
        desktop_boot(on_part_started, NULL);
    if (!(session.egress = helper_start("mayfly-egress", failure)))
        return -ECHILD;
    network_start(on_part_started, NULL);
    return start_record(by, failure) ?: start_viewer(failure);
}

void start_session(struct call *call, struct message *request, void *user)
{
    json_t *order = g_steal_pointer(&request->body);
    struct failure failure;

    session.entry = json_object_get(order, "entry");
    session.spec = json_object_get(order, "spec");
    session.host = json_object_get(order, "host");
    session.origin = json_object_get(order, "origin");
    session.links = json_object_get(order, "links");
    session.id = get_text(session.entry, "id");
    opening_begin(call);

    if (warm_is_unclaimed()) {
        claim_desktop(get_text(order, "by"));
        return;
    }
    if (start_programs(get_text(order, "by"), request->fd_count == 0, &failure) < 0) {
        close_after_failure(&failure);
        return;
    }
    if (request->fd_count == 0)
        return;
    url_comes_last = get_text(order, "identity") && get_text(session.spec, "url");
    saved_import(message_take_fd(request, 0), get_text(order, "identity"), on_imported, NULL);
    json_object_del(order, "identity");
}
