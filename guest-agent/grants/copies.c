/* `diff` goes to guest-diff, so that a large comparison takes neither our time nor our memory. */
#include <glib.h>

#include "common/io.h"
#include "common/process.h"
#include "common/protocol/layout.h"
#include "guest-agent/grants/parts.h"

enum {
    MAX_COMPARISONS = 4
};

static unsigned running;

static void on_exited(GPid pid, int status, void *user)
{
    running--;
}

static void on_closed(void *user)
{
    struct channel **channel = user;

    channel_free(*channel);
    g_free((void *)channel);
}

void copies_diff(struct call *call, struct message *request, void *user)
{
    const char *const argv[] = { GUEST_PREFIX "/libexec/mayfly/guest-diff", NULL };
    AUTO_CLOSE int ours = -1;
    AUTO_CLOSE int theirs = -1;
    pid_t pid = 0;

    if (running >= MAX_COMPARISONS || io_socket_pair(&ours, &theirs) < 0 ||
        process_spawn(
            &(struct spawn){
                argv, (const char *const *)environ, { -1, -1, STDERR_FILENO, theirs }, 4 },
            &pid) < 0) {
        call_refuse(call, 429, "too_many_comparisons",
                    "there is no room for another comparison (at most %d, within max_processes): "
                    "wait for one to end",
                    MAX_COMPARISONS);
        return;
    }
    running++;
    g_child_watch_add(pid, on_exited, NULL);

    struct channel **channel = g_new(struct channel *, 1);
    *channel = channel_new(take_fd(&ours), on_closed, (void *)channel);
    channel_call(*channel, "diff", message_take(request), call_relay, call);
}
