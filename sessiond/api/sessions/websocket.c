#include "sessiond/api/sessions/websocket.h"

#include <poll.h>
#include <string.h>
#include <wslay/wslay.h>

#include "common/text.h"
#include "sessiond/api/http/upgraded.h"
#include "sessiond/api/sessions/link.h"

enum {
    READ_SIZE = 128 << 10,
    MAX_BINARY_MESSAGE = 2 << 20,
    MAX_TEXT_MESSAGE = 128 << 20,
    GOODBYE_MS = 1000,
    READS_A_TURN = 64, /* so that a flood cannot put off the keeper's cut */
    MAX_UNREAD_PONGS = 1000,
};

/* Each direction reads only when what it last read has been passed on. */
struct bridge {
    bool text;
    int link;
    int stream;
    int client;
    wslay_event_context_ptr socket;
    GByteArray *early; /* from the client, read along with its handshake */
    GByteArray *to_stream;
    GByteArray *unended; /* the start of a text message */
    int reads_left;
    int unread_pongs;
};

static ssize_t note_error(wslay_event_context_ptr socket, ssize_t result)
{
    if (result > 0)
        return result;
    wslay_event_set_error(socket, result < 0 && (errno == EAGAIN || errno == EINTR)
                                      ? WSLAY_ERR_WOULDBLOCK
                                      : WSLAY_ERR_CALLBACK_FAILURE);
    return -1;
}

static ssize_t receive_bytes(wslay_event_context_ptr socket, uint8_t *buffer, size_t size,
                             int flags, void *user)
{
    struct bridge *bridge = user;

    if (bridge->early->len > 0) {
        size = MIN(size, bridge->early->len);
        memcpy(buffer, bridge->early->data, size);
        g_byte_array_remove_range(bridge->early, 0, (guint)size);
        return (ssize_t)size;
    }
    errno = EAGAIN;
    if (bridge->to_stream->len > 0 || bridge->reads_left-- <= 0)
        return note_error(socket, -1);
    return note_error(socket, recv(bridge->client, buffer, size, MSG_DONTWAIT));
}

static ssize_t send_bytes(wslay_event_context_ptr socket, const uint8_t *data, size_t size,
                          int flags, void *user)
{
    const struct bridge *bridge = user;

    return note_error(socket,
                      send(bridge->client, data, size,
                           MSG_DONTWAIT | MSG_NOSIGNAL | (flags & WSLAY_MSG_MORE ? MSG_MORE : 0)));
}

static void on_message(wslay_event_context_ptr socket,
                       const struct wslay_event_on_msg_recv_arg *message, void *user)
{
    struct bridge *bridge = user;

    bridge->unread_pongs += message->opcode == WSLAY_PING;
    if (wslay_is_ctrl_frame(message->opcode) || message->msg_length == 0)
        return;
    g_byte_array_append(bridge->to_stream, message->msg, (guint)message->msg_length);
    if (bridge->text)
        g_byte_array_append(bridge->to_stream, (const guint8 *)"", 1);
}

static bool read_stream(struct bridge *bridge)
{
    uint8_t buffer[READ_SIZE];
    ssize_t got = recv(bridge->stream, buffer, sizeof(buffer), MSG_DONTWAIT);

    if (got <= 0)
        return got < 0 && errno == EAGAIN;
    if (!bridge->text)
        return wslay_event_queue_msg(
                   bridge->socket,
                   &(struct wslay_event_msg){ WSLAY_BINARY_FRAME, buffer, (size_t)got }) == 0;
    for (const uint8_t *at = buffer; at < buffer + got;) {
        const uint8_t *end = memchr(at, '\0', (size_t)(buffer + got - at));

        g_byte_array_append(bridge->unended, at, (guint)((end ?: buffer + got) - at));
        if (!end)
            break;
        wslay_event_queue_msg(bridge->socket,
                              &(struct wslay_event_msg){ WSLAY_TEXT_FRAME, bridge->unended->data,
                                                         bridge->unended->len });
        g_byte_array_set_size(bridge->unended, 0);
        at = end + 1;
    }
    return bridge->unended->len <= MAX_TEXT_MESSAGE;
}

static bool write_stream(struct bridge *bridge)
{
    ssize_t sent = send(bridge->stream, bridge->to_stream->data, bridge->to_stream->len,
                        MSG_DONTWAIT | MSG_NOSIGNAL);

    if (sent > 0)
        g_byte_array_remove_range(bridge->to_stream, 0, (guint)sent);
    return sent >= 0 || errno == EAGAIN;
}

/* One turn of the bridge. False once either side, or the keeper, has ended it. */
static bool pump(struct bridge *bridge)
{
    bool client_behind = wslay_event_want_write(bridge->socket);
    bool stream_behind = bridge->to_stream->len > 0;
    struct pollfd watched[] = {
        { bridge->link, POLLIN, 0 },
        { bridge->client, (short)((client_behind ? POLLOUT : 0) | (stream_behind ? 0 : POLLIN)),
          0 },
        { bridge->stream, (short)((client_behind ? 0 : POLLIN) | (stream_behind ? POLLOUT : 0)),
          0 },
    };

    if (TEMP_FAILURE_RETRY(poll(watched, 3, bridge->early->len > 0 ? 0 : -1)) < 0 ||
        watched[0].revents || (watched[1].revents & (POLLERR | POLLHUP)) ||
        (client_behind && (watched[2].revents & (POLLERR | POLLHUP))))
        return false;

    bridge->reads_left = READS_A_TURN;
    if (!client_behind)
        bridge->unread_pongs = 0;

    bool alive = bridge->unread_pongs <= MAX_UNREAD_PONGS && wslay_event_recv(bridge->socket) == 0;
    return (bridge->to_stream->len == 0 || write_stream(bridge)) && alive &&
           (client_behind || read_stream(bridge)) && wslay_event_send(bridge->socket) == 0 &&
           wslay_event_want_read(bridge->socket);
}

static void bridge_free(void *user)
{
    struct bridge *bridge = user;

    close_fd(&bridge->link);
    close_fd(&bridge->stream);
    wslay_event_context_free(bridge->socket);
    g_byte_array_unref(bridge->early);
    g_byte_array_unref(bridge->to_stream);
    g_byte_array_unref(bridge->unended);
    g_free(bridge);
}

static void run_bridge(struct request *request, int client, GBytes *early)
{
    struct bridge *bridge = request->attached;

    bridge->client = client;
    g_byte_array_append(bridge->early, g_bytes_get_data(early, NULL),
                        (guint)g_bytes_get_size(early));
    while (pump(bridge))
        ;
    close_fd(&bridge->link);
    close_fd(&bridge->stream);
    wslay_event_queue_close(bridge->socket, WSLAY_CODE_GOING_AWAY, NULL, 0);
    if (poll(&(struct pollfd){ bridge->client, POLLOUT, 0 }, 1, GOODBYE_MS) > 0)
        wslay_event_send(bridge->socket);
}

static struct bridge *bridge_new(bool text, int link, int stream)
{
    static const struct wslay_event_callbacks callbacks = { .recv_callback = receive_bytes,
                                                            .send_callback = send_bytes,
                                                            .on_msg_recv_callback = on_message };
    struct bridge *bridge = g_new(struct bridge, 1);

    *bridge = (struct bridge){ text,
                               link,
                               stream,
                               .early = g_byte_array_new(),
                               .to_stream = g_byte_array_new(),
                               .unended = g_byte_array_new() };
    if (wslay_event_context_server_init(&bridge->socket, &callbacks, bridge) != 0)
        g_error("out of memory");
    wslay_event_config_set_max_recv_msg_length(bridge->socket,
                                               text ? MAX_TEXT_MESSAGE : MAX_BINARY_MESSAGE);
    return bridge;
}

static void upgrade(struct request *request, bool text, json_t *arguments)
{
    AUTO_MESSAGE struct message answer = { 0 };
    struct failure failure;
    AUTO_CLOSE int link = link_ask(request, arguments, &answer, &failure);

    if (link < 0) {
        respond_failure(request, &failure);
    } else if (!request_asks_upgrade(request)) {
        respond_error(request, 400, "websocket_required", "this route is a WebSocket (version 13)");
    } else {
        struct bridge *bridge = bridge_new(text, take_fd(&link), message_take_fd(&answer, 0));

        request->attached = bridge;
        request->release_attached = bridge_free;
        respond_upgrade(request, run_bridge);
    }
}

void on_vnc(struct request *request)
{
    json_t *arguments = link_arguments(request);

    json_object_set_new(arguments, "password",
                        text_json(request_header(request, "Mayfly-Vnc-Password")));
    upgrade(request, false, arguments);
}

void on_cdp(struct request *request)
{
    upgrade(request, true, NULL);
}
