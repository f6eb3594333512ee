#include "sessiond/api/fleet/tunnel.h"

#include <fcntl.h>

#include "sessiond/api/fleet/ask.h"
#include "sessiond/api/http/upgraded.h"

/* libsoup's connection would queue messages without a limit. It never gets to read any: the line's
 * context stays still while the bytes are spliced on another, at the slower side's pace. */
struct tunnel {
    struct line *line;
    SoupWebsocketConnection *owner;
};

static void close_owner(struct tunnel *tunnel)
{
    ON_LINE(tunnel->line);

    g_object_run_dispose(G_OBJECT(tunnel->owner));
    while (soup_websocket_connection_get_state(tunnel->owner) != SOUP_WEBSOCKET_STATE_CLOSED)
        g_main_context_iteration(tunnel->line->context, TRUE);
    g_object_unref(tunnel->owner);
}

static void tunnel_free(void *user)
{
    struct tunnel *tunnel = user;

    close_owner(tunnel);
    line_return(tunnel->line);
    g_free(tunnel);
}

static void run_tunnel(struct request *request, int client_fd, GBytes *early_bytes)
{
    const struct tunnel *tunnel = request->attached;
    g_autoptr(GMainContext) context = g_main_context_new();
    g_autoptr(GMainContextPusher) pusher = g_main_context_pusher_new(context);
    g_autoptr(GSocket) socket = g_socket_new_from_fd(fcntl(client_fd, F_DUPFD_CLOEXEC, 0), NULL);
    GIOStream *owner = soup_websocket_connection_get_io_stream(tunnel->owner);
    g_autoptr(GAsyncResult) result = NULL;
    size_t size;
    const void *early = g_bytes_get_data(early_bytes, &size);

    if (!socket || (size > 0 && !g_output_stream_write_all(g_io_stream_get_output_stream(owner),
                                                           early, size, NULL, NULL, NULL)))
        return;

    g_autoptr(GSocketConnection) client = g_socket_connection_factory_create_connection(socket);
    g_io_stream_splice_async(G_IO_STREAM(client), owner, G_IO_STREAM_SPLICE_NONE,
                             G_PRIORITY_DEFAULT, NULL, line_store_result, &result);
    while (!result)
        g_main_context_iteration(context, TRUE);
    while (g_main_context_iteration(context, FALSE))
        ;
}

static SoupWebsocketConnection *shake_hands(struct line *line, const struct request *request,
                                            SoupMessage *handshake, GError **error)
{
    ON_LINE(line);
    g_auto(GStrv) protocols =
        g_strsplit(request_header(request, "Sec-WebSocket-Protocol") ?: "", ",", -1);
    g_autoptr(GAsyncResult) result = NULL;

    for (char **protocol = protocols; *protocol; protocol++)
        g_strstrip(*protocol);
    soup_session_websocket_connect_async(line->session, handshake, NULL,
                                         *protocols ? protocols : NULL, G_PRIORITY_DEFAULT,
                                         line->cancel, line_store_result, &result);
    line_await(line, &result);
    return soup_session_websocket_connect_finish(line->session, result, error);
}

void tunnel_open(struct request *request, SoupMessage *handshake)
{
    struct line *line = line_take(NULL, request_socket(request));
    g_autoptr(GError) error = NULL;
    SoupWebsocketConnection *owner = shake_hands(line, request, handshake, &error);
    struct failure failure;

    if (!owner) {
        line_return(line);
        if (soup_message_get_status(handshake) < 400) {
            ask_explain(request->elsewhere, error, &failure);
            respond_failure(request, &failure);
        }
        return;
    }
    g_source_destroy(line->watch);

    struct tunnel *tunnel = g_new(struct tunnel, 1);
    *tunnel = (struct tunnel){ line, owner };
    request->attached = tunnel;
    request->release_attached = tunnel_free;
    respond_upgrade(request, run_tunnel);
}
