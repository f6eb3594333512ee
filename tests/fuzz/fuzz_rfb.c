/* A VNC client, from its handshake on. Nothing of one that owes a password gets through, pointers
 * stay on the screen, and the clipboard is text within its limit. */
#include <glib-unix.h>
#include <signal.h>
#include <sys/socket.h>

#include "common/fields.h"
#include "common/io.h"
#include "tests/fuzz/support/input.h"
#include "viewer/live/clipboard.h"
#include "viewer/live/watcher.h"

enum {
    WIDTH = 100,
    HEIGHT = 70,
};

struct visit {
    const char *password;
    bool left;
};

static bool on_notice(const char *op, json_t *fields, void *user)
{
    g_assert(fields && !((struct visit *)user)->password);
    g_assert(get_int(fields, "x") >= 0 && get_int(fields, "x") < WIDTH);
    g_assert(get_int(fields, "y") >= 0 && get_int(fields, "y") < HEIGHT);
    g_assert(strlen(get_text(fields, "text") ?: "") <= CLIPBOARD_MAX_BYTES);
    json_decref(fields);
    return true;
}

static void on_left(int64_t client, void *user)
{
    ((struct visit *)user)->left = true;
}

static gboolean drain(int fd, GIOCondition condition, void *user)
{
    static char ignored[64 << 10];

    (void)recv(fd, ignored, sizeof(ignored), MSG_DONTWAIT);
    return G_SOURCE_CONTINUE;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static struct scene *scene;
    struct input input = { bytes, size };
    struct visit visit = { input_byte(&input) == 'P' ? "password" : NULL };
    AUTO_CLOSE int client = -1;
    int ours = -1;

    signal(SIGPIPE, SIG_IGN);
    scene = scene ?: scene_new(WIDTH, HEIGHT, (struct scene_events){ 0 });
    g_assert(io_socket_pair(&ours, &client) == 0);
    g_assert(io_write_all(client, input.at, input.left) == 0 && shutdown(client, SHUT_WR) == 0);

    guint drainer = g_unix_fd_add(client, G_IO_IN, drain, NULL);
    struct watcher *watcher = watcher_new(1, ours, visit.password, scene,
                                          (struct watcher_events){ on_notice, on_left, &visit });
    watcher_offer_clipboard(watcher, "caf\u00e9 \u4e16\n");
    while (!visit.left)
        g_main_context_iteration(NULL, TRUE);
    watcher_free(watcher);
    g_source_remove(drainer);
    return 0;
}
