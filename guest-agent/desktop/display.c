#include "guest-agent/desktop/display.h"

#include <glib-unix.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "common/clock.h"
#include "common/io.h"
#include "common/log.h"
#include "guest-agent/desktop/child.h"
#include "guest-agent/desktop/task.h"
#include "guest-agent/desktop/windows.h"
#include "guest-agent/shared/layout.h"

#define DISPLAY_NUMBER "0"

enum {
    LOOK_AGAIN_MS = 1,
    START_MS = 60 * 1000,
    MAX_MANAGER_RESTARTS = 5,
};

static struct child server, manager;
static int readiness = -1;

static int refuse_start(const struct child *child, const char *name, struct failure *failure)
{
    g_autofree char *why = child->pid ? g_strdup("no answer in time") : child_explain(child);

    return refuse(failure, 500, "display_failed",
                  "%s did not start (%s). Check the session's limits, and run `mayfly doctor`",
                  name, why);
}

/* `extra_fd`, if not -1, becomes its descriptor 3. */
static int start_program(struct child *child, const char **argv, const char *package, int extra_fd,
                         struct failure *failure)
{
    const char *name = argv[0];
    g_autofree char *path = g_find_program_in_path(name);
    g_auto(GStrv) environment = g_get_environ();

    if (!path)
        return refuse(failure, 500, "missing_program",
                      "%s is not installed on the host: install the package %s", name, package);
    argv[0] = path;

    int r = child_start(child, (struct spawn){ .argv = argv,
                                               .envp = (const char *const *)environment,
                                               .fds = { -1, -1, -1, extra_fd },
                                               .fd_count = 4 });
    argv[0] = name;
    return r < 0 ? fail_errno(failure, r, "cannot start %s", name) : 0;
}

static void watch_server(void *user)
{
    TASK_UNTIL(!server.pid, TASK_FOREVER);

    g_autofree char *why = child_explain(&server);
    log_warning("the X server ended with %s", why);
    _exit(EXIT_FAILURE);
}

static bool server_listens(void)
{
    const struct sockaddr_un address = { AF_UNIX, GUEST_X_SOCKETS "/X" DISPLAY_NUMBER };
    AUTO_CLOSE int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

    return connect(probe, (const struct sockaddr *)&address, sizeof(address)) == 0;
}

int display_start(int width, int height, struct failure *failure)
{
    g_autofree char *size = g_strdup_printf("%dx%dx24", width, height);
    int64_t deadline = clock_ms() + START_MS;
    /* Without Composite there is no visual with alpha. Nothing here would blend one, so the
     * shadows round menus would come out black. GLX would load a 3D driver for nothing. */
    /* clang-format off */
    const char *argv[] = {
        "Xvfb", (":" DISPLAY_NUMBER), "-displayfd", "3", "-screen", "0", size, "-dpi", "96",
        "-noreset", "-s", "0", "-nolisten", "tcp", "-nolisten", "local",
        "-extension", "Composite", "-extension", "GLX", NULL,
    };
    /* clang-format on */
    AUTO_CLOSE int theirs = -1;
    int r = io_socket_pair(&readiness, &theirs);

    if (r < 0)
        return fail_errno(failure, r, "cannot start Xvfb");
    r = start_program(&server, argv, "xvfb", theirs, failure);
    if (r < 0)
        return r;
    g_setenv("DISPLAY", ":" DISPLAY_NUMBER, TRUE);
    /* It listens long before it is ready, and says nothing of that. */
    while (!server_listens())
        if (!server.pid || task_is_over(deadline))
            return refuse_start(&server, "Xvfb", failure);
        else
            task_wait(clock_ms() + LOOK_AGAIN_MS);
    return 0;
}

/* Xvfb writes the display's number as a line, and gives up if nobody reads all of it. */
static gboolean on_readiness(int fd, GIOCondition condition, void *ready)
{
    char byte = 0;

    if (read(fd, &byte, 1) == 1 && byte == '\n')
        *(bool *)ready = true;
    task_wake();
    return G_SOURCE_CONTINUE;
}

int display_await(struct failure *failure)
{
    bool ready = false;
    guint watch = g_unix_fd_add(readiness, G_IO_IN, on_readiness, &ready);

    TASK_UNTIL(ready || !server.pid, clock_ms() + START_MS);
    g_source_remove(watch);
    close_fd(&readiness);
    if (!ready)
        return refuse_start(&server, "Xvfb", failure);
    task_start(watch_server, NULL);
    return 0;
}

static int start_manager(struct failure *failure)
{
    g_autofree char *settings = process_installed_path("share/mayfly/guest/openbox.xml");
    const char *argv[] = { "openbox", "--sm-disable", "--config-file", settings, NULL };
    int r = start_program(&manager, argv, "openbox", -1, failure);

    if (r >= 0 && !windows_await_manager(&manager.pid, clock_ms() + START_MS))
        return refuse_start(&manager, "openbox", failure);
    return r;
}

static void keep_manager(void *user)
{
    struct failure failure;

    for (int restarts = 0;; restarts++) {
        TASK_UNTIL(!manager.pid, TASK_FOREVER);
        if (restarts == MAX_MANAGER_RESTARTS || start_manager(&failure) < 0)
            break;
    }
    log_warning("the window manager keeps ending");
    _exit(EXIT_FAILURE);
}

int display_manage(struct failure *failure)
{
    int r = start_manager(failure);

    if (r >= 0)
        task_start(keep_manager, NULL);
    return r;
}
