/* The tools that need a grant. The gate checks it. */
#include <inttypes.h>
#include <poll.h>
#include <string.h>

#include "common/io.h"
#include "common/text.h"
#include "sessiond/api/mcp/call.h"

enum {
    MAX_OUTPUT = 12 << 10,
    MAX_COMMAND = 100 << 10,
    MAX_PATH = 4096,
    EXEC_S = 50, /* many clients give up on a call after a minute */
    LONGEST_EXEC_S = 86400,
    ENTRIES_AT_ONCE = 500,
};

int tool_exec(struct tool_call *call)
{
    struct fields *f = &call->arguments;
    const char *command = fields_text(f, "command", MAX_COMMAND, "");
    const char *input = fields_text(f, "stdin", MAX_REQUEST_BODY, NULL);
    json_int_t timeout_s = fields_int(f, "timeout_s", 1, LONGEST_EXEC_S, EXEC_S);
    AUTO_MESSAGE struct message answer = { 0 };
    int r = f->error
                ?: tool_ask(call, "exec",
                            json_pack("{s:{s:[s, s, s], s:s*, s:I, s:i}}", "body", "argv", "sh",
                                      "-c", command, "stdin", input, "timeout_ms", timeout_s * 1000,
                                      "max_output", MAX_OUTPUT),
                            &answer);

    if (r < 0)
        return r;
    tool_say(call, "Exit code %" PRId64 ".", get_int(answer.body, "exit_code"));
    if (get_bool(answer.body, "timed_out"))
        tool_say(call, "It was killed after %d s. Raise timeout_s, or run it in the background.",
                 (int)timeout_s);
    if (get_bool(answer.body, "truncated"))
        tool_say(call, "The output was cut. Send it to a file, and look at that in parts.");
    for (const char *const *name = NAMES("stdout", "stderr"); *name; name++) {
        if (!*(get_text(answer.body, *name) ?: ""))
            continue;
        tool_say(call, "%s:", *name);
        tool_say_part(call, get_text(answer.body, *name));
    }
    return 0;
}

static void say_entries(struct tool_call *call, const json_t *entries, size_t offset)
{
    size_t count = json_array_size(entries);
    size_t i = offset;

    tool_say(call, "A folder of %zu entries.", count);
    for (; i < MIN(count, offset + ENTRIES_AT_ONCE) && call->text->len < MAX_TOOL_TEXT; i++) {
        const json_t *entry = json_array_get(entries, i);
        g_autofree char *name = text_printable(get_text(entry, "name") ?: "");

        tool_say(call, "%.1024s (%.16s, %" PRId64 " bytes)", name, get_text(entry, "type") ?: "",
                 get_int(entry, "size"));
    }
    if (i < count)
        tool_say(call, "There is more: call again with offset %zu.", i);
}

/* Skips `offset` bytes and reads the next `size`. `buffer` holds MAX_TOOL_TEXT. */
static int read_range(struct tool_call *call, int stream, int64_t offset, char *buffer, size_t size)
{
    for (int64_t position = -offset; position < (int64_t)size;) {
        ssize_t got = position < 0
                          ? tool_read(call, stream, buffer, MIN(-position, MAX_TOOL_TEXT), -1)
                          : tool_read(call, stream, buffer + position, size - position, -1);

        if (got <= 0)
            return (int)got ?: refuse(&call->failure, 409, "busy", "the transfer was cut short");
        position += got;
    }
    return 0;
}

int tool_read_file(struct tool_call *call)
{
    struct fields *f = &call->arguments;
    const char *path = fields_text(f, "path", MAX_PATH, "");
    int64_t offset = fields_int(f, "offset", 0, INT64_MAX / 2, 0);
    bool base64 = fields_choice(f, "encoding", NAMES("text", "base64"), 0);
    AUTO_MESSAGE struct message answer = { 0 };
    AUTO_CLOSE int link =
        f->error ?: tool_begin(call, "file_get", json_pack("{s:s}", "item", path), &answer);

    if (link < 0)
        return link;
    if (answer.fd_count == 0) {
        say_entries(call, json_object_get(answer.body, "entries"), (size_t)offset);
        return 0;
    }

    int64_t total = get_int(answer.body, "size");
    if (offset > total)
        return refuse(&call->failure, 400, "invalid_field",
                      "offset: the file has %" PRId64 " bytes", total);

    size_t size = (size_t)MIN(total - offset, MAX_TOOL_TEXT);
    g_autofree char *data = g_malloc(MAX_TOOL_TEXT);
    const char *end = data + size;
    int r = read_range(call, answer.fds[0], offset, data, size);
    if (r < 0)
        return r;
    /* A character that the limit cut in two begins the next part. */
    if (!base64 && !g_utf8_validate_len(data, size, &end) &&
        (offset + (int64_t)size == total || data + size - end >= 4))
        return refuse(&call->failure, 400, "invalid_field",
                      "encoding: the file is not UTF-8 text there; ask for base64");
    size = (size_t)(end - data);

    g_autofree char *shown = base64 ? g_base64_encode((guchar *)data, size) : g_strndup(data, size);
    if (offset + (int64_t)size < total)
        tool_say(call, "Part of %" PRId64 " bytes. For the next, call with offset %" PRId64 ".\n%s",
                 total, offset + (int64_t)size, shown);
    else
        tool_say(call, "%s", size > 0 ? shown : "(empty)");
    return 0;
}

/* Stops early if the keeper answers, which is a refusal, or if the client leaves. */
static void pour(struct tool_call *call, GBytes *content, int sink, int link)
{
    struct pollfd watched[] = { { sink, POLLOUT, 0 },
                                { link, POLLIN, 0 },
                                { request_socket(call->request), POLLRDHUP, 0 } };
    size_t size;
    const char *data = g_bytes_get_data(content, &size);
    ssize_t sent;

    while (size > 0 && TEMP_FAILURE_RETRY(poll(watched, 3, -1)) > 0 && !watched[1].revents &&
           !watched[2].revents &&
           (sent = send(sink, data, size, MSG_DONTWAIT | MSG_NOSIGNAL)) > 0) {
        data += sent;
        size -= (size_t)sent;
    }
}

static int upload(struct tool_call *call, const char *path, GBytes *content)
{
    AUTO_MESSAGE struct message answer = { 0 };
    AUTO_CLOSE int sink = -1;
    int source;
    int r = io_socket_pair(&sink, &source);

    if (r < 0)
        return fail_errno(&call->failure, r, "cannot start the upload");

    /* With the size given, the guest discards an upload that stops short. */
    json_t *parts =
        json_pack("{s:s, s:I}", "item", path, "size", (json_int_t)g_bytes_get_size(content));
    AUTO_CLOSE int link = tool_send(call, "file_put", MESSAGE(parts, NULL, { source }, 1));
    if (link < 0)
        return link;
    pour(call, content, sink, link);
    close_fd(&sink);
    return tool_await(call, link, &answer);
}

int tool_write_file(struct tool_call *call)
{
    struct fields *f = &call->arguments;
    const char *path = fields_text(f, "path", MAX_PATH, "");
    const char *given = fields_text(f, "content", MAX_REQUEST_BODY, "");
    bool base64 = fields_choice(f, "encoding", NAMES("text", "base64"), 0);
    g_autoptr(GBytes) content =
        base64 ? text_from_base64(given) : g_bytes_new(given, strlen(given));

    if (!content)
        fields_refuse(f, "content", "invalid_field", "is not padded base64 on one line");

    int r = f->error ?: upload(call, path, content);
    if (r == 0)
        tool_say(call, "Wrote %zu bytes to %s.", g_bytes_get_size(content), path);
    return r;
}

int tool_clipboard(struct tool_call *call)
{
    const char *given = fields_text(&call->arguments, "text", MAX_REQUEST_BODY, NULL);
    AUTO_MESSAGE struct message answer = { 0 };
    int r = call->arguments.error
                ?: tool_ask(call, given ? "clipboard_put" : "clipboard_get",
                            json_pack("{s:{s:s*}}", "body", "text", given), &answer);

    if (r < 0)
        return r;

    const char *text = get_text(answer.body, "text") ?: "";
    if (given || !*text)
        tool_say(call, given ? "The clipboard is set." : "The clipboard holds no text.");
    else if (text[tool_say_part(call, text)])
        tool_say(call, "\nThe rest of its %zu bytes is left out.", strlen(text));
    return 0;
}
