#include "sessiond/api/drain.h"

#include "common/clock.h"
#include "common/log.h"
#include "sessiond/api/host/host.h"
#include "sessiond/api/host/registry.h"
#include "sessiond/api/sessions/saved.h"

enum {
    LOOK_MS = 100,
    LAST_RECEIPTS_MS = 25000,
};

static gint requests;
static int64_t deadline_ms;
static bool ending;

void drain_note_request(struct request *request)
{
    request->awaited = true;
    g_atomic_int_inc(&requests);
}

void drain_forget_request(struct request *request)
{
    if (request->awaited)
        g_atomic_int_add(&requests, -1);
    request->awaited = false;
}

/* Polls, because what it waits for ends on many threads and none of them reports it. */
static gboolean look(void *loop)
{
    int sessions = registry_count();
    bool late = clock_ms() >= deadline_ms;

    if (late && !ending && sessions > 0)
        log_warning("the drain is over: ending %d sessions", sessions);
    ending = late;
    if (late)
        registry_end_all();
    if (sessions > 0 ? clock_ms() < deadline_ms + LAST_RECEIPTS_MS
                     : !late && (saved_count() > 0 || g_atomic_int_get(&requests) > 0))
        return G_SOURCE_CONTINUE;
    log_info("drained");
    g_main_loop_quit(loop);
    return G_SOURCE_REMOVE;
}

void drain_start(GMainLoop *loop)
{
    if (registry_is_draining()) {
        deadline_ms = MIN(deadline_ms, clock_ms());
        return;
    }
    deadline_ms = clock_ms() + host.drain_s * INT64_C(1000);
    registry_drain();
    log_info("draining %d sessions, for at most %d s", registry_count(), host.drain_s);
    g_timeout_add(LOOK_MS, look, loop);
}
