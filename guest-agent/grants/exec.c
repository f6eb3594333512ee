/* One command, from its start in a runner to its answer. */
#include <fcntl.h>
#include <glib-unix.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "guest-agent/grants/command.h"
#include "guest-agent/grants/parts.h"
#include "guest-agent/grants/runners.h"
#include "guest-agent/runner/runner.h"

enum {
    MAX_COMMANDS = 64,
    CHUNK = 65536,
    TICK_MS = 100,
    KILL_MS = 5000,
    EXIT_TIMED_OUT = 124, /* as timeout(1) has it */
};

static const char *const output_names[] = { "stdout", "stderr" };

struct output {
    int fd;
    guint source;
    GString *bytes; /* all so far; when streaming, only an unfinished character */
};

struct exec {
    struct call *call;
    struct command command;
    struct output outputs[2];
    int status_fd;
    guint status_source;
    bool started;

    guint timer;
    int64_t remaining_ms;
    bool timed_out;
    bool truncated;
    json_t *result; /* set once the command has ended */

    int stream_fd;
    guint stream_source;
    GString *unsent;
};

static unsigned running;

static void watch_outputs(struct exec *exec, bool watched);

/* Closing the status socket kills a command that still runs. */
static void exec_free(struct exec *exec)
{
    watch_outputs(exec, false);
    for (size_t i = 0; i < G_N_ELEMENTS(exec->outputs); i++) {
        close_fd(&exec->outputs[i].fd);
        g_string_free(exec->outputs[i].bytes, TRUE);
    }
    g_clear_handle_id(&exec->status_source, g_source_remove);
    g_clear_handle_id(&exec->stream_source, g_source_remove);
    g_clear_handle_id(&exec->timer, g_source_remove);
    close_fd(&exec->status_fd);
    close_fd(&exec->stream_fd);
    close_fd(&exec->command.stdin_fd);
    json_decref(exec->command.launch);
    json_decref(exec->result);
    g_string_free(exec->unsent, TRUE);
    g_free(exec);
    running--;
}

static void on_cancel(void *user)
{
    struct exec *exec = user;

    call_refuse(exec->call, 409, "cancelled", "the command was cancelled, and killed");
    exec_free(exec);
}

/* Moves the output out as JSON. Unless it is the last, text keeps a cut character for later. */
static json_t *take_output(const struct exec *exec, GString *bytes, bool last)
{
    size_t size = bytes->len;
    const char *tail = g_utf8_find_prev_char(bytes->str, bytes->str + size);

    if (!last && !exec->command.base64 && tail && bytes->str + size - tail < 4 &&
        g_utf8_get_char_validated(tail, bytes->str + size - tail) == (gunichar)-2)
        size = (size_t)(tail - bytes->str);

    g_autofree char *text = exec->command.base64 ? g_base64_encode((guchar *)bytes->str, size)
                                                 : g_utf8_make_valid(bytes->str, (gssize)size);
    g_string_erase(bytes, 0, (gssize)size);
    return json_string(text);
}

static gboolean on_stream_room(int fd, GIOCondition condition, void *user)
{
    struct exec *exec = user;
    ssize_t sent = write(fd, exec->unsent->str, exec->unsent->len);

    if (sent < 0 && errno != EAGAIN && errno != EINTR) {
        on_cancel(exec);
        return G_SOURCE_REMOVE;
    }
    g_string_erase(exec->unsent, 0, MAX(sent, 0));
    if (exec->unsent->len > 0)
        return G_SOURCE_CONTINUE;
    exec->stream_source = 0;
    if (exec->result) {
        call_reply(exec->call, MESSAGE(g_steal_pointer(&exec->result)));
        exec_free(exec);
    } else {
        watch_outputs(exec, true);
    }
    return G_SOURCE_REMOVE;
}

/* The command's pipes wait meanwhile, so a slow reader slows the command and costs no memory. */
static void send_line(struct exec *exec, const json_t *object)
{
    g_autofree char *line = json_dumps(object, JSON_COMPACT);

    g_string_append_printf(exec->unsent, "%s\n", line);
    watch_outputs(exec, false);
    if (!exec->stream_source)
        exec->stream_source = g_unix_fd_add(exec->stream_fd, G_IO_OUT, on_stream_room, exec);
}

static void send_output(struct exec *exec, size_t index, bool last)
{
    json_t *text = take_output(exec, exec->outputs[index].bytes, last);
    json_auto_t *line = json_pack("{so}", output_names[index], text);

    if (json_string_length(text) > 0)
        send_line(exec, line);
}

static ssize_t read_output(struct exec *exec, struct output *output)
{
    char chunk[CHUNK];
    ssize_t size = read(output->fd, chunk, sizeof(chunk));

    if (size == 0) {
        g_clear_handle_id(&output->source, g_source_remove);
        close_fd(&output->fd);
    }
    if (size <= 0)
        return size;
    g_string_append_len(output->bytes, chunk, size);
    if (exec->stream_fd < 0 && output->bytes->len > exec->command.max_output) {
        g_string_truncate(output->bytes, exec->command.max_output);
        exec->truncated = true;
    }
    return size;
}

static gboolean on_output(int fd, GIOCondition condition, void *user)
{
    struct exec *exec = user;
    size_t index = fd == exec->outputs[1].fd;

    if (read_output(exec, &exec->outputs[index]) > 0 && exec->stream_fd >= 0)
        send_output(exec, index, false);
    return G_SOURCE_CONTINUE;
}

static void watch_outputs(struct exec *exec, bool watched)
{
    for (size_t i = 0; i < G_N_ELEMENTS(exec->outputs); i++) {
        struct output *output = &exec->outputs[i];

        g_clear_handle_id(&output->source, g_source_remove);
        if (watched && output->fd >= 0)
            output->source = g_unix_fd_add(output->fd, G_IO_IN, on_output, exec);
    }
}

/* Takes what the pipes hold now, and leaves what the background writes later to the runner. */
static void drain_outputs(struct exec *exec)
{
    struct message rest = { 0 };

    watch_outputs(exec, false);
    for (size_t i = 0; i < G_N_ELEMENTS(exec->outputs); i++) {
        struct output *output = &exec->outputs[i];
        int held = 0;

        ioctl(output->fd, FIONREAD, &held);
        /* One read more than it holds, to see the end. */
        for (ssize_t size; held >= 0 && (size = read_output(exec, output)) > 0;)
            held -= (int)size;
        if (output->fd >= 0)
            rest.fds[rest.fd_count++] = take_fd(&output->fd);
    }
    if (rest.fd_count > 0)
        (void)runners_notify(exec->command.display, "discard", rest);
}

static void finish(struct exec *exec, int exit_code)
{
    g_clear_handle_id(&exec->status_source, g_source_remove);
    g_clear_handle_id(&exec->timer, g_source_remove);
    drain_outputs(exec);
    exec->result = json_pack("{sisb}", "exit_code", exec->timed_out ? EXIT_TIMED_OUT : exit_code,
                             "timed_out", exec->timed_out);
    if (exec->stream_fd >= 0) {
        send_output(exec, 0, true);
        send_output(exec, 1, true);
        send_line(exec, exec->result);
        return;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(exec->outputs); i++)
        json_object_set_new(exec->result, output_names[i],
                            take_output(exec, exec->outputs[i].bytes, !exec->truncated));
    json_object_set_new(exec->result, "truncated", json_boolean(exec->truncated));
    call_reply(exec->call, MESSAGE(g_steal_pointer(&exec->result)));
    exec_free(exec);
}

static gboolean on_status(int fd, GIOCondition condition, void *user)
{
    struct exec *exec = user;
    int value = 0;
    bool received = recv(fd, &value, sizeof(value), MSG_DONTWAIT) == sizeof(value);

    if (received && value == RUNNER_STARTED) {
        exec->started = true;
    } else if (exec->started) {
        finish(exec, received ? value : 128 + SIGKILL);
    } else {
        call_refuse(exec->call, 503, "exec_failed",
                    "the sandbox for commands did not start: the session may be at max_processes "
                    "or memory_mb. `mayfly doctor` checks the host");
        exec_free(exec);
    }
    return G_SOURCE_CONTINUE;
}

/* Time is counted in ticks, so that neither a takeover nor a pause uses it up. */
static gboolean on_tick(void *user)
{
    struct exec *exec = user;

    if (!runners_are_frozen())
        exec->remaining_ms -= MIN(exec->remaining_ms, TICK_MS);
    if (exec->remaining_ms == 0) {
        /* The second time, the command must have stopped its supervisor. */
        if (exec->timed_out)
            runners_kill(exec->command.display);
        shutdown(exec->status_fd, SHUT_WR);
        exec->timed_out = true;
        exec->remaining_ms = KILL_MS;
    }
    exec->timer = g_timeout_add((guint)MIN(exec->remaining_ms, TICK_MS), on_tick, exec);
    return G_SOURCE_REMOVE;
}

static int launch(struct exec *exec)
{
    AUTO_MESSAGE struct message run = MESSAGE(g_steal_pointer(&exec->command.launch), NULL,
                                              { take_fd(&exec->command.stdin_fd) }, 1);
    int ends[2];

    for (size_t i = 0; i < G_N_ELEMENTS(exec->outputs); i++) {
        if (pipe2(ends, O_CLOEXEC) < 0)
            return -errno;
        exec->outputs[i].fd = ends[0];
        run.fds[run.fd_count++] = ends[1];
        g_unix_set_fd_nonblocking(ends[0], TRUE, NULL);
    }
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return -errno;
    exec->status_fd = ends[0];
    run.fds[run.fd_count++] = ends[1];
    return runners_notify(exec->command.display, "run", message_take(&run));
}

static int admit(json_t *args, struct command *command, struct failure *failure)
{
    if (runners_are_frozen())
        return refuse(failure, 409, "human_control",
                      "commands are frozen while a person has control: try again afterwards");
    if (running >= MAX_COMMANDS)
        return refuse(failure, 429, "too_many_commands",
                      "%d commands are running: wait for one, or put some in the background",
                      MAX_COMMANDS);
    return command_read(args, command, failure);
}

void exec_run(struct call *call, struct message *request, void *user)
{
    struct command command;
    struct failure failure;

    if (admit(request->body, &command, &failure) < 0) {
        call_fail(call, &failure);
        return;
    }

    struct exec *exec = g_new(struct exec, 1);
    *exec = (struct exec){ .call = call,
                           .command = command,
                           .outputs = { { -1, 0, g_string_new("") }, { -1, 0, g_string_new("") } },
                           .status_fd = -1,
                           .remaining_ms = command.timeout_ms,
                           .stream_fd = message_take_fd(request, 0),
                           .unsent = g_string_new("") };
    running++;

    int r = launch(exec);
    if (r < 0) {
        fail_errno(&failure, r, "cannot start the command");
        call_fail(call, &failure);
        exec_free(exec);
        return;
    }
    if (exec->stream_fd >= 0)
        g_unix_set_fd_nonblocking(exec->stream_fd, TRUE, NULL);
    watch_outputs(exec, true);
    exec->status_source = g_unix_fd_add(exec->status_fd, G_IO_IN, on_status, exec);
    exec->timer = g_timeout_add((guint)MIN(exec->remaining_ms, TICK_MS), on_tick, exec);
    call_on_cancel(call, on_cancel, exec);
}
