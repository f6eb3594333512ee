#include "sessiond/keeper/lifecycle/warm.h"

#include <fcntl.h>

#include "common/io.h"
#include "sessiond/keeper/lifecycle/close.h"
#include "sessiond/keeper/lifecycle/desktop.h"
#include "sessiond/keeper/network.h"
#include "sessiond/keeper/observed.h"
#include "sessiond/keeper/session.h"
#include "sessiond/state/state.h"

enum {
    WARM_LIMIT_S = 100
};

static json_t *order;
static struct call *warm_call;
static guint timer;
static bool unclaimed;
static int viewer_feed = -1;
static int guest_feed = -1;
static int parts_starting = 2; /* the guest and the authority */

/* Whether to go on. */
static bool went_well(const struct failure *failure)
{
    if (failure)
        close_after_failure(failure);
    return session.state == SESSION_STARTING;
}

static void on_painted(const struct failure *failure, void *user)
{
    if (!went_well(failure))
        return;
    g_clear_handle_id(&timer, g_source_remove);
    call_reply(g_steal_pointer(&warm_call), MESSAGE(NULL));
}

static void on_part_started(const struct failure *failure, void *user)
{
    if (went_well(failure) && --parts_starting == 0)
        desktop_show(take_fd(&guest_feed), NULL, on_painted, NULL);
}

static gboolean on_too_slow(void *user)
{
    timer = 0;
    close_after_failure(&(struct failure){ 503, "start_timeout", "the desktop did not start" });
    return G_SOURCE_REMOVE;
}

static int start_programs(struct failure *failure)
{
    /* So that the next daemon can sweep up, should we be killed along with this one. */
    json_auto_t *entry = json_pack("{s:s, s:b}", "id", session.id, "unclaimed", true);

    session.state_fd =
        open(get_text(session.host, "state_dir"), O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    int r = session.state_fd < 0 ? -errno : entry_write(session.state_fd, entry);
    r = r ?: io_socket_pair(&viewer_feed, &guest_feed);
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
    warm_call = call;
    timer = g_timeout_add_seconds(WARM_LIMIT_S, on_too_slow, NULL);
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
    return take_fd(&viewer_feed);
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
