#include <stdlib.h>

#include "clients/cli/client/client.h"
#include "clients/cli/commands/commands.h"
#include "common/fields.h"
#include "common/files/file.h"

enum {
    EXIT_TIMED_OUT = 124 /* as timeout(1) */
};

struct run {
    struct passage out;
    struct passage errors;
    int status; /* -1 until the command has ended */
};

static int exit_status(const json_t *ending)
{
    json_t *code = json_object_get(ending, "exit_code");

    if (get_bool(ending, "timed_out"))
        return EXIT_TIMED_OUT;
    if (!json_is_integer(code) || json_integer_value(code) < 0 || json_integer_value(code) > 255)
        return EXIT_FAILURE;
    return (int)json_integer_value(code);
}

static int pass_on(struct passage *passage, const char *base64, struct failure *failure)
{
    size_t size;

    if (!base64)
        return 0;

    g_autofree guchar *data = g_base64_decode(base64, &size);
    int r = passage_write(passage, data, size);
    return r < 0 ? fail_errno(failure, r, "cannot write the command's output") : 0;
}

static int on_line(const char *line, void *user, struct failure *failure)
{
    json_auto_t *part = json_loads(line, 0, NULL);
    struct run *run = user;

    if (json_object_get(part, "error")) {
        failure_from_json(failure, json_object_get(part, "error"));
        return -EIO;
    }
    if (json_object_get(part, "exit_code"))
        run->status = exit_status(part);
    if (get_bool(part, "timed_out"))
        remark("mayfly: the command ran out of time and was killed; --timeout gives it more");
    return pass_on(&run->out, get_text(part, "stdout"), failure)
               ?: pass_on(&run->errors, get_text(part, "stderr"), failure);
}

static int stream(struct client *client, json_t *request, struct failure *failure)
{
    g_autoptr(SoupMessage) message = client_message(client, "POST", "/exec");
    struct run run = { { STDOUT_FILENO }, { STDERR_FILENO }, -1 };

    json_object_set_new(request, "stream", json_true());
    json_object_set_new(request, "encoding", json_string("base64"));
    if (client_set_json(message, request, failure) < 0)
        return -EINVAL;

    g_autoptr(GInputStream) body = client_send(client, message, failure);
    if (!body || client_read_lines(body, on_line, &run, failure) < 0)
        return -EIO;
    if (run.status < 0)
        return refuse(failure, 502, "cut_short", "the command's output ended before it did");
    return run.status;
}

static int add_input(json_t *request, bool as_text, struct failure *failure)
{
    g_autoptr(GBytes) input = file_read_bytes("-", failure);
    size_t size;

    if (!input)
        return -EIO;

    const char *data = g_bytes_get_data(input, &size) ?: "";
    if (as_text && !g_utf8_validate_len(data, size, NULL))
        return misuse(failure, "with --json, standard input must be UTF-8 text");

    g_autofree char *encoded = as_text ? NULL : g_base64_encode((const guchar *)data, size);
    return json_object_set_new(request, "stdin", json_string(encoded ?: data));
}

int run_exec(struct invocation *invocation, struct failure *failure)
{
    json_auto_t *request = json_pack("{s:[]}", "argv");
    int64_t seconds;

    for (unsigned i = 0; word(invocation, i); i++)
        json_array_append_new(json_object_get(request, "argv"),
                              json_string_nocheck(word(invocation, i)));
    if (option_given(invocation, "display"))
        json_object_set_new(request, "display", json_true());
    if (option_given(invocation, "timeout")) {
        if (parse_duration(option_text(invocation, "timeout"), "--timeout", &seconds, failure) < 0)
            return -EINVAL;
        json_object_set_new(request, "timeout_ms", json_integer(seconds * 1000));
    }
    if (client_attach(invocation, failure) < 0 ||
        (option_given(invocation, "stdin") && add_input(request, invocation->json, failure) < 0))
        return -EIO;
    if (!invocation->json)
        return stream(invocation->client, request, failure);

    json_auto_t *reply = api_call(invocation, "POST", "/exec", request, failure);
    if (!reply)
        return -EIO;
    say_json(reply);
    return exit_status(reply);
}
