#include "guest-agent/chromium/cdp/devtools.h"

#include <string.h>

#include "common/fields.h"
#include "guest-agent/chromium/cdp/connection.h"
#include "guest-agent/desktop/task.h"

enum {
    ESCAPE_SIZE = 6,
};

static struct connection *pipe_connection;
static const struct devtools_listener *listening;
static GList *commands;
static int last_id;

/* The code unit of the \uXXXX at `text`, or -1. */
static int escaped_unit(const char *text)
{
    int unit = 0;

    if (text[0] != '\\' || text[1] != 'u')
        return -1;
    for (int i = 2; i < ESCAPE_SIZE; i++) {
        if (!g_ascii_isxdigit(text[i]))
            return -1;
        unit = unit * 16 + g_ascii_xdigit_value(text[i]);
    }
    return unit;
}

json_t *devtools_parse(char *text, size_t size)
{
    static const char replacement[ESCAPE_SIZE] = { '\\', 'u', 'f', 'f', 'f', 'd' };

    for (char *at = strchr(text, '\\'); at && at[1]; at = strchr(at + 2, '\\')) {
        int unit = escaped_unit(at);

        if (unit >> 10 == 0xd800 >> 10 && escaped_unit(at + ESCAPE_SIZE) >> 10 == 0xdc00 >> 10)
            at += ESCAPE_SIZE;
        else if (unit == 0 || (unit >= 0xd800 && unit <= 0xdfff))
            memcpy(at, replacement, sizeof(replacement));
    }
    return json_loadb(text, size, JSON_REJECT_DUPLICATES, NULL);
}

json_t *devtools_dig(const json_t *json, const char *const *names)
{
    json_t *value = json_object_get(json, *names);

    while (*++names)
        value = json_object_get(value, *names);
    return value;
}

static void on_message(char *text, size_t size, void *user)
{
    if (listening->divert(text, size))
        return;

    json_auto_t *message = devtools_parse(text, size);
    const char *method = get_text(message, "method");

    if (method)
        listening->on_event(get_text(message, "sessionId"), method, DIG(message, "params"));
    for (GList *link = commands; link && !method; link = link->next) {
        Command *command = link->data;

        if (command->id == get_int(message, "id") && !command->done) {
            command->done = true;
            command->result = json_incref(DIG(message, "result"));
        }
    }
    task_wake();
}

static void on_close(void *user)
{
    g_clear_pointer(&pipe_connection, connection_free);
    for (GList *link = commands; link; link = link->next)
        ((Command *)link->data)->done = true;
    listening->on_close();
    task_wake();
}

void devtools_connect(int fd, const struct devtools_listener *listener)
{
    if (pipe_connection)
        on_close(NULL);
    listening = listener;
    pipe_connection = connection_new(fd, on_message, on_close, NULL);
}

bool devtools_is_connected(void)
{
    return pipe_connection;
}

void devtools_forward(const char *text, size_t size, const char *ending)
{
    if (pipe_connection)
        connection_send(pipe_connection, text, size, ending);
}

void devtools_send(const char *session, const char *method, json_t *params)
{
    last_id = last_id % INT32_MAX + 1;

    json_auto_t *message = json_pack("{si ss so* ss*}", "id", last_id, "method", method, "params",
                                     params, "sessionId", session);
    g_autofree char *text = json_dumps(message, JSON_COMPACT);

    if (text)
        devtools_forward(text, strlen(text), "");
}

Command *devtools_begin(const char *session, const char *method, json_t *params)
{
    Command *command = g_new(Command, 1);

    devtools_send(session, method, params);
    *command = (Command){ .id = last_id, .done = !pipe_connection };
    commands = g_list_prepend(commands, command);
    return command;
}

void devtools_forget(Command *command)
{
    commands = g_list_remove(commands, command);
    json_decref(command->result);
    g_free(command);
}

json_t *devtools_ask(const char *session, const char *method, json_t *params, int64_t deadline)
{
    g_autoptr(Command) command = devtools_begin(session, method, params);

    TASK_UNTIL(command->done, deadline);
    return g_steal_pointer(&command->result);
}
