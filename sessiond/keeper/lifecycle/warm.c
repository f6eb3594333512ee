#include "sessiond/keeper/lifecycle/warm.h"

#include "sessiond/keeper/lifecycle/close.h"
#include "sessiond/keeper/lifecycle/desktop.h"
#include "sessiond/keeper/lifecycle/opening.h"
#include "sessiond/keeper/network.h"
#include "sessiond/keeper/observed.h"
#include "sessiond/keeper/session.h"
#include "sessiond/state/state.h"

static json_t *order;
static bool unclaimed;
static int parts_starting = 2; /* the guest and the authority */

static void on_painted(const struct failure *failure, void *user)
{
    if (opening_goes_on(failure))
        opening_succeed();
}

static void on_part_started(const struct failure *failure, void *user)
{
    if (opening_goes_on(failure) && --parts_starting == 0)
        desktop_show(opening_take_feed(FEED_GUEST), NULL, on_painted, NULL);
}

static int start_programs(struct failure *failure)
{
    /* So that the next daemon can sweep up, should we be killed along with this one. */
    json_auto_t *entry = json_pack("{s:s, s:b}", "id", session.id, "unclaimed", true);

    if (opening_prepare(failure) < 0)
        return -EIO;

    int r = entry_write(session.state_fd, entry);
    if (r < 0)
        return fail_errno(failure, r, "cannot prepare a desktop for the pool");
    session.vault = desktop_new_vault(failure);
    session.egress = session.vault ? helper_start("mayfly-egress", failure) : NULL;
    session.viewer = session.egress ? helper_start("mayfly-viewer", failure) : NULL;
    return session.viewer ? 0 : -ECHILD;
}

void warm_start(struct call *call, struct message *request, void *user)
{
    struct failure failure;

    order = g_steal_pointer(&request->body);
    session.id = get_text(order, "id");
    session.spec = json_object_get(order, "spec");
    session.host = json_object_get(order, "host");
    unclaimed = true;
    opening_begin(call);
    if (start_programs(&failure) < 0) {
        close_after_failure(&failure);
        return;
    }
    network_make_authority(on_part_started, NULL);
    desktop_boot(on_part_started, NULL);
}

bool warm_is_unclaimed(void)
{
    return unclaimed;
}

int warm_claim(struct failure *failure)
{
    json_auto_t *seen = observed_json();

    unclaimed = false;
    if (session.state != SESSION_STARTING || g_strcmp0(get_text(seen, "browser"), "running") != 0)
        return refuse(failure, 503, "spare_failed", "the pool's desktop failed as it waited");
    return 0;
}

void warm_show(guest_outcome *done)
{
    json_auto_t *seen = observed_json();
    const char *url = get_text(session.spec, "url");

    /* What the guest reported before there was a record. */
    record_log(session.record, "browser", json_pack("{s:s?}", "state", get_text(seen, "browser")));
    if (url) {
        desktop_visit(url, done, NULL);
        return;
    }
    record_log(session.record, "page", json_copy(json_object_get(seen, "page")));
    done(NULL, NULL);
}
