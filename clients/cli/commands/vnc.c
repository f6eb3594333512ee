#include "clients/cli/commands/vnc.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/random.h>

#include "clients/cli/client/client.h"
#include "clients/cli/shell/listen.h"
#include "common/fields.h"

enum {
    PASSWORD_LENGTH = 8, /* all that VNC authentication uses */
    MAX_CLIENTS = 8,
    MAX_BACKLOG = 128 << 20,
    READ_SIZE = 64 << 10,
};

static struct {
    struct client *client;
    char password[PASSWORD_LENGTH + 1];
    int clients;
    bool done;
} server;

/* One client. Each operation under way holds a reference. */
struct bridge {
    GIOStream *peer;
    SoupWebsocketConnection *session;
    GCancellable *ended;
    GByteArray *backlog;
    GByteArray *sending; /* NULL between writes */
    bool session_closed;
};

static void bridge_clear(void *data)
{
    struct bridge *bridge = data;

    if (bridge->session) {
        g_signal_handlers_disconnect_by_data(bridge->session, bridge);
        if (soup_websocket_connection_get_state(bridge->session) == SOUP_WEBSOCKET_STATE_OPEN)
            soup_websocket_connection_close(bridge->session, SOUP_WEBSOCKET_CLOSE_NORMAL, NULL);
        g_object_unref(bridge->session);
    }
    g_io_stream_close(bridge->peer, NULL, NULL);
    g_object_unref(bridge->peer);
    g_object_unref(bridge->ended);
    g_byte_array_unref(bridge->backlog);
    server.clients--;
}

static void bridge_release(struct bridge *bridge)
{
    g_rc_box_release_full(bridge, bridge_clear);
}

static void send_backlog(struct bridge *bridge);

static void on_written(GObject *stream, GAsyncResult *result, void *user)
{
    struct bridge *bridge = user;

    g_clear_pointer(&bridge->sending, g_byte_array_unref);
    if (g_output_stream_write_all_finish(G_OUTPUT_STREAM(stream), result, NULL, NULL))
        send_backlog(bridge);
    else
        g_cancellable_cancel(bridge->ended);
    bridge_release(bridge);
}

static void send_backlog(struct bridge *bridge)
{
    if (bridge->sending)
        return;
    if (bridge->backlog->len == 0) {
        /* Only now, so that the client still learns why it was refused. */
        if (bridge->session_closed)
            g_cancellable_cancel(bridge->ended);
        return;
    }
    bridge->sending = bridge->backlog;
    bridge->backlog = g_byte_array_new();
    g_output_stream_write_all_async(g_io_stream_get_output_stream(bridge->peer),
                                    bridge->sending->data, bridge->sending->len, G_PRIORITY_DEFAULT,
                                    bridge->ended, on_written, g_rc_box_acquire(bridge));
}

static void on_message(SoupWebsocketConnection *session, int type, GBytes *message, void *user)
{
    struct bridge *bridge = user;

    g_byte_array_append(bridge->backlog, g_bytes_get_data(message, NULL),
                        (guint)g_bytes_get_size(message));
    if (bridge->backlog->len > MAX_BACKLOG)
        g_cancellable_cancel(bridge->ended);
    else
        send_backlog(bridge);
}

static void on_closed(SoupWebsocketConnection *session, void *user)
{
    struct bridge *bridge = user;

    bridge->session_closed = true;
    send_backlog(bridge);
}

static void on_read(GObject *stream, GAsyncResult *result, void *user)
{
    g_autoptr(GBytes) bytes =
        g_input_stream_read_bytes_finish(G_INPUT_STREAM(stream), result, NULL);
    struct bridge *bridge = user;

    if (!bytes || g_bytes_get_size(bytes) == 0) {
        g_cancellable_cancel(bridge->ended);
        bridge_release(bridge);
        return;
    }
    if (soup_websocket_connection_get_state(bridge->session) == SOUP_WEBSOCKET_STATE_OPEN)
        soup_websocket_connection_send_message(bridge->session, SOUP_WEBSOCKET_DATA_BINARY, bytes);
    g_input_stream_read_bytes_async(G_INPUT_STREAM(stream), READ_SIZE, G_PRIORITY_DEFAULT,
                                    bridge->ended, on_read, bridge);
}

static void on_connected(GObject *http, GAsyncResult *result, void *user)
{
    g_autoptr(GError) error = NULL;
    struct bridge *bridge = user;

    bridge->session = soup_session_websocket_connect_finish(SOUP_SESSION(http), result, &error);
    if (!bridge->session) {
        remark("mayfly: cannot attach a VNC client: %s", error->message);
        bridge_release(bridge);
        return;
    }
    soup_websocket_connection_set_max_incoming_payload_size(bridge->session, MAX_BACKLOG);
    g_signal_connect(bridge->session, "message", G_CALLBACK(on_message), bridge);
    g_signal_connect(bridge->session, "closed", G_CALLBACK(on_closed), bridge);
    g_input_stream_read_bytes_async(g_io_stream_get_input_stream(bridge->peer), READ_SIZE,
                                    G_PRIORITY_DEFAULT, bridge->ended, on_read, bridge);
}

static gboolean on_incoming(GSocketService *service, GSocketConnection *peer, GObject *source,
                            void *user)
{
    if (server.clients >= MAX_CLIENTS)
        return TRUE;

    g_autoptr(SoupMessage) message = client_message(server.client, "GET", "/vnc");
    struct bridge *bridge = g_rc_box_new(struct bridge);
    *bridge = (struct bridge){ .peer = G_IO_STREAM(g_object_ref(peer)),
                               .ended = g_cancellable_new(),
                               .backlog = g_byte_array_new() };
    server.clients++;
    g_socket_set_option(g_socket_connection_get_socket(peer), IPPROTO_TCP, TCP_NODELAY, 1, NULL);
    soup_message_headers_replace(soup_message_get_request_headers(message), "Mayfly-Vnc-Password",
                                 server.password);
    soup_session_websocket_connect_async(server.client->http, message, NULL, NULL,
                                         G_PRIORITY_DEFAULT, NULL, on_connected, bridge);
    return TRUE;
}

static void on_log_end(GObject *http, GAsyncResult *result, void *user)
{
    g_autoptr(SoupMessage) message = user;
    g_autoptr(GBytes) body = soup_session_send_and_read_finish(SOUP_SESSION(http), result, NULL);

    if (body && soup_message_get_status(message) == SOUP_STATUS_OK) {
        remark("The session has closed.");
        server.done = true;
    }
}

/* A log that is followed from past its end yields nothing, and ends with the session. */
static void await_close(void)
{
    SoupMessage *message =
        client_message(server.client, "GET", "/events?follow=true&after=999999999999");

    soup_session_send_and_read_async(server.client->http, message, G_PRIORITY_DEFAULT, NULL,
                                     on_log_end, message);
}

static void make_password(void)
{
    static const char alphabet[] = "abcdefghijkmnopqrstuvwxyzABCDEFGHJKLMNPQRSTUVWXYZ23456789";
    guint32 random[PASSWORD_LENGTH];

    if (getentropy(random, sizeof(random)) < 0)
        g_error("the kernel gave no random bytes");
    for (size_t i = 0; i < PASSWORD_LENGTH; i++)
        server.password[i] = alphabet[random[i] % strlen(alphabet)];
}

static void announce(const struct invocation *invocation, int port)
{
    json_auto_t *address = json_pack("{s:s, s:i, s:s}", "host", "127.0.0.1", "port", port,
                                     "password", server.password);

    if (invocation->json) {
        say_json(address);
        return;
    }
    say("VNC       127.0.0.1:%d", port);
    say("Password  %s", server.password);
    remark("For example: vncviewer 127.0.0.1::%d. Ctrl-C ends this, and the password with it.",
           port);
}

/* Unless the session has closed, or another person has taken control since. */
static int hand_back(struct invocation *invocation, struct failure *failure)
{
    json_auto_t *status = api_call(invocation, "GET", "", NULL, failure);

    if (!get_bool(json_object_get(status, "takeover"), "yours"))
        return status || failure->status == SOUP_STATUS_GONE ? 0 : -EIO;

    json_auto_t *reply = api_call(invocation, "DELETE", "/takeover", NULL, failure);
    return reply ? 0 : -EIO;
}

int vnc_serve(struct invocation *invocation, struct failure *failure)
{
    bool takes_over = option_given(invocation, "take-over");
    int port;
    g_autoptr(GSocket) socket = listen_on_loopback(invocation, &port, failure);

    if (!socket)
        return -EIO;

    json_auto_t *admitted = takes_over ? api_call(invocation, "POST", "/takeover", NULL, failure)
                                       : api_call(invocation, "GET", "/caller", NULL, failure);
    if (!admitted)
        return -EIO;

    g_autoptr(GSocketService) service = g_socket_service_new();
    server.client = invocation->client;
    make_password();
    g_socket_listener_add_socket(G_SOCKET_LISTENER(service), socket, NULL, NULL);
    g_signal_connect(service, "incoming", G_CALLBACK(on_incoming), NULL);
    await_close();
    announce(invocation, port);
    listen_until(&server.done);
    g_socket_service_stop(service);
    soup_session_abort(server.client->http);
    return takes_over ? hand_back(invocation, failure) : 0;
}
