#include "guest-agent/chromium/events/bridge.h"

#include <string.h>

#include "common/clock.h"
#include "common/fields.h"
#include "guest-agent/chromium/cdp/connection.h"
#include "guest-agent/chromium/cdp/devtools.h"
#include "guest-agent/chromium/cdp/phase.h"
#include "guest-agent/chromium/events/downloads.h"

#define SESSION_FIELD ",\"sessionId\":\""

enum {
    MAX_CLIENTS = 16,
    ATTACH_MS = 10 * 1000,
    SESSION_SIZE = 32,
    /* The browser ends each message of a session with ,"sessionId":"…"} */
    ENDING_SIZE = sizeof(SESSION_FIELD) - 1 + SESSION_SIZE + 2,
    INVALID_REQUEST = -32600,
    NO_SUCH_SESSION = -32001,
};

struct client {
    struct connection *connection;
    char *root;
    GHashTable *sessions; /* those under the root */
};

static GList *clients;

static void on_close(void *user)
{
    struct client *client = user;

    devtools_send(NULL, "Target.detachFromTarget", json_pack("{ss}", "sessionId", client->root));
    downloads_attach();
    clients = g_list_remove(clients, client);
    connection_free(client->connection);
    g_hash_table_unref(client->sessions);
    g_free(client->root);
    g_free(client);
}

static void answer_error(struct client *client, json_t *command, int code, const char *message)
{
    json_auto_t *answer =
        json_pack("{sO* s{siss} sO*}", "id", DIG(command, "id"), "error", "code", code, "message",
                  message, "sessionId", DIG(command, "sessionId"));
    g_autofree char *text = json_dumps(answer, JSON_COMPACT);

    connection_send(client->connection, text, strlen(text), "");
}

/* A client names a folder on its own machine. Downloads keep to the session's, under their names.
 */
static void redirect_downloads(struct client *client, json_t *command)
{
    json_t *params = DIG(command, "params");

    if (!DIG(params, "browserContextId") && !is(get_text(params, "behavior"), "deny"))
        downloads_direct(params);
    else if (!is(get_text(params, "behavior"), "deny"))
        json_object_set_new(params, "behavior", json_string("default"));
    if (!get_text(command, "sessionId"))
        json_object_set_new(command, "sessionId", json_string(client->root));

    g_autofree char *text = json_dumps(command, JSON_COMPACT);
    devtools_forward(text, strlen(text), "");
}

static void on_command(char *text, size_t size, void *user)
{
    struct client *client = user;
    g_autofree char *copy = g_strndup(text, size);
    json_auto_t *command = devtools_parse(copy, size);
    const char *method = get_text(command, "method");
    const char *session = get_text(command, "sessionId");

    if (!method || !json_is_integer(DIG(command, "id")) ||
        (DIG(command, "sessionId") && !session)) {
        answer_error(client, command, INVALID_REQUEST,
                     "A message must be a JSON object with an integer id and a method");
    } else if (session && !g_hash_table_contains(client->sessions, session)) {
        answer_error(client, command, NO_SUCH_SESSION, "Session with given id not found.");
    } else if (is(method, "Target.exposeDevToolsProtocol")) {
        answer_error(client, command, INVALID_REQUEST,
                     "A page may not be given DevTools: it would outlast this connection");
    } else if (is(method, "Target.sendMessageToTarget")) {
        /* The command inside would pass none of these checks. */
        answer_error(client, command, INVALID_REQUEST,
                     "Attach with flatten, and name the session in sessionId");
    } else if (is(method, "Page.setDownloadBehavior")) {
        answer_error(client, command, INVALID_REQUEST, "Use Browser.setDownloadBehavior");
    } else if (is(method, "Browser.setDownloadBehavior")) {
        redirect_downloads(client, command);
    } else if (session) {
        devtools_forward(text, size, "");
    } else {
        g_autofree char *ending = g_strconcat(SESSION_FIELD, client->root, "\"}", NULL);

        devtools_forward(text, (size_t)(strrchr(text, '}') - text), ending);
    }
}

static void follow_sessions(struct client *client, char *text, size_t size)
{
    bool attached = g_str_has_prefix(text, "{\"method\":\"Target.attachedToTarget\"");

    if (!attached && !g_str_has_prefix(text, "{\"method\":\"Target.detachedFromTarget\""))
        return;

    json_auto_t *event = devtools_parse(text, size);
    const char *session = get_text(DIG(event, "params"), "sessionId") ?: "";

    if (attached)
        g_hash_table_add(client->sessions, g_strdup(session));
    else
        g_hash_table_remove(client->sessions, session);
}

bool bridge_divert(char *text, size_t size)
{
    char session[SESSION_SIZE + 1];

    if (!clients || size < ENDING_SIZE ||
        !g_str_has_prefix(text + size - ENDING_SIZE, SESSION_FIELD))
        return false;
    g_strlcpy(session, text + size - ENDING_SIZE + strlen(SESSION_FIELD), sizeof(session));
    for (GList *link = clients; link; link = link->next) {
        struct client *client = link->data;

        if (is(session, client->root))
            connection_send(client->connection, text, size - ENDING_SIZE, "}");
        else if (g_hash_table_contains(client->sessions, session))
            connection_send(client->connection, text, size, "");
        else
            continue;
        follow_sessions(client, text, size);
        return true;
    }
    return false;
}

bool bridge_has_clients(void)
{
    return clients;
}

void bridge_cut(void)
{
    while (clients)
        on_close(clients->data);
}

static int attach(struct message *request, struct failure *failure)
{
    AUTO_CLOSE int fd = message_take_fd(request, 0);

    if (fd < 0)
        return fail_errno(failure, -EBADF, "cdp needs a socket");
    if (phase_require_open(failure) < 0)
        return -EINVAL;
    if (g_list_length(clients) >= MAX_CLIENTS)
        return refuse(failure, 429, "too_many_clients",
                      "this session has %d DevTools clients: close one first", MAX_CLIENTS);

    json_auto_t *reply =
        devtools_ask(NULL, "Target.attachToBrowserTarget", NULL, clock_ms() + ATTACH_MS);
    if (!get_text(reply, "sessionId"))
        return refuse(failure, 503, "browser_busy", "the browser does not answer: try again");

    struct client *client = g_new(struct client, 1);
    *client = (struct client){
        .connection = connection_new(take_fd(&fd), on_command, on_close, client),
        .root = g_strdup(get_text(reply, "sessionId")),
        .sessions = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
    };
    clients = g_list_prepend(clients, client);
    return 0;
}

void bridge_serve(struct call *call, struct message *request)
{
    struct failure failure;

    if (attach(request, &failure) < 0)
        call_fail(call, &failure);
    else
        call_reply(call, MESSAGE(NULL));
}
