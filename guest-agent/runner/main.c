#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "common/channel.h"
#include "common/fields.h"
#include "common/protocol/tree.h"
#include "guest-agent/runner/runner.h"

/* As shells have them. */
enum {
    EXIT_CANNOT_RUN = 126,
    EXIT_NOT_FOUND = 127,
    EXIT_SIGNALLED = 128,
};

static void report(int status_fd, int value)
{
    (void)send(status_fd, &value, sizeof(value), MSG_NOSIGNAL);
}

static _Noreturn void become_command(json_t *args)
{
    json_t *words = json_object_get(args, "argv");
    const char **argv = g_new0(const char *, json_array_size(words) + 1);
    const char *cwd = get_text(args, "cwd");
    const char *name;
    json_t *value;
    sigset_t none;
    size_t i;

    json_array_foreach (words, i, value)
        argv[i] = json_string_value(value);
    json_object_foreach (json_object_get(args, "env"), name, value)
        setenv(name, json_string_value(value), 1);
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    setsid();
    close_range(RUNNER_STATUS_FD, ~0U, 0);
    if (cwd && chdir(cwd) < 0) {
        dprintf(STDERR_FILENO, "mayfly: cannot enter %s: %s\n", cwd, strerror(errno));
        _exit(EXIT_CANNOT_RUN);
    }
    execvp(argv[0] ?: "", (char *const *)argv);

    int error = errno;
    dprintf(STDERR_FILENO, "mayfly: cannot run %s: %s%s\n", argv[0], strerror(error),
            strchr(argv[0] ?: "", ' ') ? ". For a shell's line, use [\"sh\", \"-c\", LINE]" : "");
    _exit(error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
}

/* As their subreaper, we stay the ancestor of those that left the command's group. */
static void kill_descendants(pid_t command)
{
    kill(-command, SIGKILL);
    do {
        g_array_unref(tree_signal(getpid(), SIGKILL));
        while (waitpid(-1, NULL, WNOHANG) > 0)
            continue;
    } while (wait(NULL) > 0);
}

static int await_command(pid_t command, int children)
{
    struct pollfd events[] = { { children, POLLIN }, { RUNNER_STATUS_FD, POLLIN } };

    while (TEMP_FAILURE_RETRY(poll(events, G_N_ELEMENTS(events), -1)) > 0 && !events[1].revents) {
        struct signalfd_siginfo ignored;
        int status = 0;

        if (read(children, &ignored, sizeof(ignored)) < 0)
            break;
        for (pid_t ended; (ended = waitpid(-1, &status, WNOHANG)) > 0;)
            if (ended == command)
                return WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_SIGNALLED + WTERMSIG(status);
    }
    kill_descendants(command);
    return EXIT_SIGNALLED + SIGKILL;
}

static int refuse_fork(int error_fd)
{
    dprintf(error_fd,
            "mayfly: cannot start a process (%s): the session is at max_processes. "
            "Run a command with \"stop_others\": true to end all that the others started\n",
            strerror(errno));
    return EXIT_CANNOT_RUN;
}

static _Noreturn void supervise(struct message *request)
{
    sigset_t child;

    /* The received descriptors are all above these. */
    for (int i = 0; i < RUNNER_FD_COUNT; i++)
        dup2(request->fds[i], i);
    close_range(RUNNER_FD_COUNT, ~0U, 0);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    (void)signal(SIGCHLD, SIG_DFL);
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    sigprocmask(SIG_BLOCK, &child, NULL);

    pid_t command = fork();
    if (command == 0)
        become_command(json_object_get(request->body, "args"));

    int code =
        command < 0 ? refuse_fork(STDERR_FILENO) : await_command(command, signalfd(-1, &child, 0));
    close_range(0, STDERR_FILENO, 0);
    report(RUNNER_STATUS_FD, code);
    _exit(0);
}

/* Needs no process of its own, and no fork can outrun it. */
static void stop_others(void)
{
    kill(-1, SIGKILL);
    /* With SIGCHLD ignored, this returns when no child is left. */
    wait(NULL);
}

static void run(struct message *request)
{
    report(request->fds[RUNNER_STATUS_FD], RUNNER_STARTED);
    if (get_bool(json_object_get(request->body, "args"), "stop_others"))
        stop_others();

    pid_t supervisor = fork();
    if (supervisor == 0)
        supervise(request);
    if (supervisor < 0)
        report(request->fds[RUNNER_STATUS_FD], refuse_fork(request->fds[STDERR_FILENO]));
}

/* Without a reader, a server in the background would die of SIGPIPE at its next log line. */
static void discard(const struct message *request)
{
    struct pollfd pipes[WIRE_MAX_FDS];
    size_t still_open = request->fd_count;
    char ignored[65536];

    if (fork() != 0)
        return;
    close(CHANNEL_FD);
    for (size_t i = 0; i < request->fd_count; i++)
        pipes[i] = (struct pollfd){ request->fds[i], POLLIN };
    while (still_open > 0 && TEMP_FAILURE_RETRY(poll(pipes, request->fd_count, -1)) > 0)
        for (size_t i = 0; i < request->fd_count; i++)
            if (pipes[i].revents && read(pipes[i].fd, ignored, sizeof(ignored)) == 0) {
                pipes[i].fd = -1;
                still_open--;
            }
    _exit(0);
}

int main(void)
{
    if (getpid() != 1) {
        (void)fputs("guest-runner is started by Mayfly itself: use `mayfly exec`\n", stderr);
        return 2;
    }
    /* Keeps the commands away from our channel and from each other's status sockets. */
    if (prctl(PR_SET_DUMPABLE, 0) < 0)
        return 1;
    /* No parent hears if we are stopped, so each request continues us. */
    fcntl(CHANNEL_FD, F_SETOWN, getpid());
    fcntl(CHANNEL_FD, F_SETSIG, SIGCONT);
    fcntl(CHANNEL_FD, F_SETFL, O_ASYNC);
    /* The kernel then reaps every orphan for us. */
    (void)signal(SIGCHLD, SIG_IGN);
    for (;;) {
        AUTO_MESSAGE struct message request = { 0 };

        if (wire_receive(CHANNEL_FD, &request) < 0)
            return 0;
        if (g_strcmp0(get_text(request.body, "op"), "run") != 0)
            discard(&request);
        else if (request.fd_count == RUNNER_FD_COUNT)
            run(&request);
    }
}
