#include "guest-agent/picker/saved.h"

#include <glib-unix.h>
#include <limits.h>
#include <stdalign.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/socket.h>

#include "common/protocol/layout.h"

/* The latest choice. The one before it was written long ago, or never will be. */
static char *expected;
static int changes = -1;
static guint watch;

static void forget(void)
{
    g_clear_pointer(&expected, g_free);
    g_clear_handle_id(&watch, g_source_remove);
    if (changes >= 0)
        close(changes);
    changes = -1;
}

static gboolean on_changes(int fd, GIOCondition condition, void *user)
{
    alignas(struct inotify_event) char buffer[sizeof(struct inotify_event) + NAME_MAX + 1];
    g_autofree char *name = g_path_get_basename(expected);
    ssize_t size = read(fd, buffer, sizeof(buffer));

    for (ssize_t at = 0; at < size;) {
        const struct inotify_event *event = (const void *)(buffer + at);

        if (event->len > 0 && g_str_equal(event->name, name)) {
            send(GUEST_BROWSER_SAVES_FD, expected, strlen(expected) + 1,
                 MSG_DONTWAIT | MSG_NOSIGNAL);
            forget();
            break;
        }
        at += (ssize_t)(sizeof(*event) + event->len);
    }
    return G_SOURCE_CONTINUE;
}

void saved_expect(const char *path)
{
    g_autofree char *folder = g_path_get_dirname(path);

    forget();
    changes = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    if (inotify_add_watch(changes, folder, IN_CLOSE_WRITE | IN_MOVED_TO) < 0)
        return;
    expected = g_strdup(path);
    watch = g_unix_fd_add(changes, G_IO_IN, on_changes, NULL);
}
