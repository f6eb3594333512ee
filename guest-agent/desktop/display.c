#include "guest-agent/desktop/display.h"

#include <glib-unix.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "common/clock.h"
#include "common/io.h"
#include "common/log.h"
#include "common/protocol/layout.h"
#include "guest-agent/desktop/child.h"
#include "guest-agent/desktop/task.h"
#include "guest-agent/desktop/windows.h"

#define DISPLAY_NUMBER "0"

enum {
    START_MS = 60 * 1000,
    MAX_MANAGER_RESTARTS = 5,
};

static struct child server, manager;
static int listener = -1;

static int refuse_start(const struct child *child, const char *name, struct failure *failure)
{
    g_autofree char *why = child->pid ? g_strdup("no answer in time") : child_explain(child);

    return refuse(failure, 500, "display_failed",
                  "%s did not start (%s). Check the session's limits, and run `mayfly doctor`",
                  name, why);
}

static char *find_program(const char *name, const char *package, struct failure *failure)
{
    char *path = g_find_program_in_path(name);

    if (!path)
        failure_set(failure, 500, "missing_program",
                    "%s is not installed on the host: install the package %s", name, package);
    return path;
}

static int start_program(struct child *child, const char *name, struct spawn spawn,
                         struct failure *failure)
{
    g_auto(GStrv) environment = g_get_environ();

    spawn.envp = (const char *const *)environment;

    int r = child_start(child, spawn);
    return r < 0 ? fail_errno(failure, r, "cannot start %s", name) : 0;
}

static void watch_server(void *user)
{
    TASK_UNTIL(!server.pid, TASK_FOREVER);

    g_autofree char *why = child_explain(&server);
    log_warning("the X server ended with %s", why);
    _exit(EXIT_FAILURE);
}

int display_listen(struct failure *failure)
{
    const struct sockaddr_un address = { AF_UNIX, GUEST_X_SOCKETS "/X" DISPLAY_NUMBER };

    listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (listener < 0 || bind(listener, (const struct sockaddr *)&address, sizeof(address)) < 0 ||
        listen(listener, SOMAXCONN) < 0)
        return fail_errno(failure, -errno, "cannot make the display's socket");
    g_setenv("DISPLAY", ":" DISPLAY_NUMBER, TRUE);
    return 0;
}

static int start_server(int width, int height, int readiness, struct failure *failure)
{
    g_autofree char *program = find_program("Xvfb", "xvfb", failure);
    g_autofree char *size = g_strdup_printf("%dx%dx24", width, height);
    AUTO_CLOSE int display_socket = take_fd(&listener);
    /* It takes its socket as from systemd, which needs the process's id in its environment.
     * Without Composite there is no visual with alpha. Nothing here would blend one, so the
     * shadows round menus would come out black. GLX would load a 3D driver for nothing. */
    /* clang-format off */
    const char *argv[] = {
        "/bin/sh", "-c", "LISTEN_PID=$$ LISTEN_FDS=1 exec \"$@\"", "sh",
        program, (":" DISPLAY_NUMBER), "-displayfd", "4", "-screen", "0", size, "-dpi", "96",
        "-noreset", "-s", "0", "-nolisten", "tcp", "-nolisten", "local",
        "-extension", "Composite", "-extension", "GLX", NULL,
    };
    /* clang-format on */
    struct spawn spawn = { argv, .fds = { -1, -1, -1, display_socket, readiness }, .fd_count = 5 };

    return program ? start_program(&server, "Xvfb", spawn, failure) : -ENOENT;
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

int display_start(int width, int height, struct failure *failure)
{
    AUTO_CLOSE int ours = -1;
    AUTO_CLOSE int theirs = -1;
    bool ready = false;
    int r = io_socket_pair(&ours, &theirs);

    if (r < 0)
        return fail_errno(failure, r, "cannot start Xvfb");
    r = start_server(width, height, theirs, failure);
    if (r < 0)
        return r;

    guint watch = g_unix_fd_add(ours, G_IO_IN, on_readiness, &ready);
    TASK_UNTIL(ready || !server.pid, clock_ms() + START_MS);
    g_source_remove(watch);
    if (!ready)
        return refuse_start(&server, "Xvfb", failure);
    task_start(watch_server, NULL);
    return 0;
}

static int start_manager(struct failure *failure)
{
    g_autofree char *settings = process_installed_path("share/mayfly/guest/openbox.xml");
    g_autofree char *program = find_program("openbox", "openbox", failure);
    const char *argv[] = { program, "--sm-disable", "--config-file", settings, NULL };
    struct spawn spawn = { argv, .fds = { -1, -1 }, .fd_count = 3 };
    int r = program ? start_program(&manager, "openbox", spawn, failure) : -ENOENT;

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
