#include "sessiond/api/open.h"

#include <semaphore.h>
#include <string.h>

#include "common/channel.h"
#include "common/clock.h"
#include "common/io.h"
#include "common/process.h"
#include "common/text.h"
#include "keys/evidence/receipt.h"
#include "sessiond/api/forward.h"
#include "sessiond/api/host.h"
#include "sessiond/api/link.h"
#include "sessiond/api/registry.h"
#include "sessiond/api/sessions.h"
#include "sessiond/spec/ceiling.h"
#include "sessiond/spec/spec.h"

/* A burst of opens takes turns, so that each finishes within its time limit. */
static sem_t *start_turns(void)
{
    static sem_t turns;
    static gsize made;

    if (g_once_init_enter(&made)) {
        sem_init(&turns, 0, 2 * g_get_num_processors());
        g_once_init_leave(&made, 1);
    }
    return &turns;
}

static int read_spec(const struct request *request, json_t **out, struct failure *failure)
{
    const json_t *ceiling = json_object_get(request->caller.launcher, "ceiling");
    json_auto_t *spec = NULL;
    int r = ceiling ? ceiling_check_folders(ceiling, request->body, failure) : 0;

    r = r ?: spec_normalize(request->body, host.state_dir, host.port, &spec, failure);
    if (r == 0 && ceiling)
        r = ceiling_apply(ceiling, request->body, spec, failure);
    if (r == 0)
        *out = json_incref(spec);
    return r;
}

static json_t *make_entry(const struct request *request, const json_t *spec)
{
    g_autofree char *id = text_random_hex(SESSION_ID_SIZE / 2);
    json_auto_t *redacted = spec_redact(spec);
    g_autofree char *policy = receipt_policy_hash(redacted);

    return json_pack("{s:s, s:o, s:s, s:s*, s:o*}", "id", id, "opened_at",
                     clock_json(clock_wall_ms()), "policy_sha256", policy, "launcher",
                     get_text(request->caller.launcher, "id"), "retry", forward_retry_key(request));
}

/* Returns our end of its channel. */
static int spawn_keeper(const char *id, pid_t *pid)
{
    g_autofree char *path = process_installed_path("libexec/mayfly/mayfly-keeper");
    g_auto(GStrv) environment = g_new0(char *, 1);
    AUTO_CLOSE int ours = -1;
    AUTO_CLOSE int theirs = -1;

    for (const char *const *name = NAMES("PATH", "MAYFLY_BROWSER", "MAYFLY_LOG", "MAYFLY_GUEST_LOG",
                                         "ASAN_OPTIONS", "UBSAN_OPTIONS");
         *name; name++)
        if (g_getenv(*name))
            environment = g_environ_setenv(environment, *name, g_getenv(*name), TRUE);

    int r = io_socket_pair(&ours, &theirs);
    r = r
            ?: process_spawn(&(struct spawn){ .argv = NAMES(path, id),
                                              .envp = (const char *const *)environment,
                                              .fds = { -1, -1, STDERR_FILENO, theirs },
                                              .fd_count = CHANNEL_FD + 1,
                                              .outlive = true },
                             pid);
    return r ?: take_fd(&ours);
}

static json_t *start_frame(const struct request *request, json_t *entry, json_t *spec)
{
    const char *id = get_text(entry, "id");
    g_autofree char *review = token_mint(id, ROLE_REVIEW, 0);
    g_autofree char *review_url =
        caller_may_review(&request->caller) ? token_link(id, review) : NULL;

    return json_pack("{s:i, s:s, s:{s:O, s:O, s:s, s:s*, s:{s:s, s:s*, s:i, s:s*, s:s*, s:s*}}}",
                     "id", 1, "op", "start", "args", "entry", entry, "spec", spec, "by",
                     get_text(request->caller.launcher, "name") ?: "owner", "review_url",
                     review_url, "host", "state_dir", host.state_dir, "base_dir", host.base_dir,
                     "daemon_port", host.port, "proxy", host.proxy, "no_proxy", host.no_proxy, "ca",
                     host.ca_pem);
}

/* Fills a reserved place, or frees it. */
static int start_session(const struct request *request, json_t *entry, json_t *spec,
                         struct failure *failure)
{
    const char *id = get_text(entry, "id");
    /* With a retry key the client may come back for this session, so its leaving stops nothing. */
    int client = json_object_get(entry, "retry") ? -1 : request_socket(request);
    AUTO_MESSAGE struct message answer = { 0 };
    pid_t pid = 0;
    AUTO_CLOSE int link = spawn_keeper(id, &pid);

    if (link < 0) {
        registry_release(id);
        return fail_errno(failure, link, "cannot start mayfly-keeper");
    }
    registry_watch(id, pid);
    wire_send(link, MESSAGE(start_frame(request, entry, spec)));

    int r = link_await(link, id, client, &answer, failure);
    close_fd(&link);
    if (r < 0)
        registry_await_end(id);
    else
        registry_opened(id);
    return r;
}

static int open_session(struct request *request, struct failure *failure)
{
    json_auto_t *spec = NULL;
    json_auto_t *earlier = NULL;
    int r = read_spec(request, &spec, failure);

    if (r < 0)
        return r;

    json_auto_t *entry = make_entry(request, spec);
    r = registry_reserve(entry, request->caller.launcher, &earlier, failure);
    if (r < 0)
        return r;
    g_strlcpy(request->session, get_text(earlier ?: entry, "id"), sizeof(request->session));
    if (earlier)
        return json_equal(json_object_get(earlier, "retry"), json_object_get(entry, "retry"))
                   ? 0
                   : refuse(failure, 400, "idempotency_key_reused",
                            "this Idempotency-Key came with another request before");
    TEMP_FAILURE_RETRY(sem_wait(start_turns()));
    r = start_session(request, entry, spec, failure);
    sem_post(start_turns());
    return r;
}

void on_open(struct request *request)
{
    struct failure failure;
    json_t *status = NULL;

    if (open_session(request, &failure) < 0 ||
        session_status(request, request->session, -1, &status, &failure) < 0) {
        respond_failure(request, &failure);
        return;
    }

    json_t *tokens = json_object();
    for (enum role role = ROLE_AGENT; role <= ROLE_REVIEW; role <<= 1) {
        g_autofree char *token = token_mint(request->session, role, 0);

        if (role != ROLE_REVIEW || caller_may_review(&request->caller))
            json_object_set_new(tokens, role_name(role), json_string(token));
    }
    json_object_set_new(status, "tokens", tokens);
    respond_json(request, 201, status);
}
