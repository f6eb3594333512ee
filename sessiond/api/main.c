/* sessiond: the host's one listener. It holds tokens and routes, and no session's key. */
#include <glib-unix.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "common/fields.h"
#include "common/log.h"
#include "common/process.h"
#include "common/text.h"
#include "common/turns.h"
#include "keys/evidence/receipt.h"
#include "sessiond/api/access/launchers.h"
#include "sessiond/api/drain.h"
#include "sessiond/api/fleet/gossip.h"
#include "sessiond/api/fleet/line.h"
#include "sessiond/api/host/fleet.h"
#include "sessiond/api/host/host.h"
#include "sessiond/api/host/pool.h"
#include "sessiond/api/host/registry.h"
#include "sessiond/api/host/retention.h"
#include "sessiond/api/http/listener.h"
#include "sessiond/api/server.h"
#include "sessiond/machine/cgroup.h"
#include "sessiond/machine/risks.h"

static const char endpoint_file[] = "endpoint.json";

static int publish_endpoint(struct failure *failure)
{
    json_auto_t *endpoint = json_pack("{s:s, s:s, s:i}", "url", host.url, "token", tokens_owner(),
                                      "pid", (int)getpid());
    int r = state_write(host.state_fd, endpoint_file, endpoint);

    return r < 0 ? fail_errno(failure, r, "cannot write %s/%s", host.state_dir, endpoint_file) : 0;
}

static void set_limits(void)
{
    struct rlimit files;

    umask(077);
    (void)signal(SIGPIPE, SIG_IGN);
    setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 }); /* screenshots and secrets pass through us */
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = MAX(files.rlim_cur, MIN(files.rlim_max, 65536));
        setrlimit(RLIMIT_NOFILE, &files);
    }
}

static int start(struct failure *failure)
{
    AUTO_CLOSE int listener = listener_open(failure);

    if (listener < 0)
        return listener;
    host.state_fd = state_open(host.state_dir, failure);
    if (host.state_fd < 0)
        return host.state_fd;

    int r = fleet_configure(failure) ?: host.fleet ? lines_configure(failure) : 0;
    if (r < 0)
        return r;

    g_autofree char *signing_key = receipt_public_key(host.state_fd, failure);
    r = signing_key ? tokens_load(failure) : -EINVAL;
    r = r ?: launchers_load(failure);
    if (r < 0)
        return r;
    cgroup_prepare_host();
    registry_adopt();
    r = pool_start(failure);
    r = r ?: server_start(take_fd(&listener), failure);
    return r ?: publish_endpoint(failure);
}

static gboolean on_stop_signal(void *loop)
{
    if (host.drain_s > 0)
        drain_start(loop);
    else
        g_main_loop_quit(loop);
    return G_SOURCE_CONTINUE;
}

/* So that libsoup's complaints have the form of our own. */
static void on_library_message(const char *library, GLogLevelFlags level, const char *text,
                               void *user)
{
    if (!(level & (G_LOG_LEVEL_DEBUG | G_LOG_LEVEL_INFO)))
        log_warning("library %s: %s", library ?: "GLib", text);
}

int main(int argc, char **argv)
{
    GMainLoop *loop = g_main_loop_new(NULL, FALSE);
    struct failure failure;

    set_limits();
    g_log_set_default_handler(on_library_message, NULL);
    turns_take(TURNS_SHORT);
    process_mind_children();
    g_unix_signal_add(SIGINT, on_stop_signal, loop);
    g_unix_signal_add(SIGTERM, on_stop_signal, loop);
    if (host_configure(argc, argv, &failure) < 0 || start(&failure) < 0) {
        g_autofree char *message = text_printable(failure.message);

        if (g_strcmp0(g_getenv("MAYFLY_LOG"), "json") == 0)
            log_warning("cannot start: %s", failure.message);
        else
            (void)fprintf(stderr, "mayfly serve: %s\n", message);
        return failure.status == 400 ? 2 : 1;
    }

    json_auto_t *risks = host_risks();
    for (size_t i = 0; i < json_array_size(risks); i++)
        log_warning("%s", get_text(json_array_get(risks, i), "message"));
    log_info("listening on %s; the owner's token is in %s/%s", host.url, host.state_dir,
             endpoint_file);
    gossip_start();
    retention_start();
    g_main_loop_run(loop);
    unlinkat(host.state_fd, endpoint_file, 0);

    json_auto_t *running = registry_list();
    if (json_array_size(running) > 0)
        log_info("%zu sessions run on until their deadlines; a restart takes them back",
                 json_array_size(running));
    /* Requests' threads are still running, so nothing may be torn down under them. */
    _exit(0);
}
