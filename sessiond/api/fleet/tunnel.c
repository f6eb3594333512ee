#include "sessiond/api/fleet/tunnel.h"

#include <fcntl.h>
#include <glib-unix.h>
#include <poll.h>

#include "sessiond/api/fleet/ask.h"
#include "sessiond/api/websocket.h"

/* libsoup's connection would queue messages without a limit. It never gets to read any: the line's
 * context stays still while the bytes are spliced on another, at the slower side's pace. */
struct tunnel {
    struct line *line;
    SoupWebsocketConnection *owner;
    int client;
    int wire; /* the socket beneath the client's TLS */
    struct MHD_UpgradeResponseHandle *upgrade;
    GBytes *early; /* from the client, read along with its handshake */
};

static void close_owner(struct tunnel *tunnel)
{
    ON_LINE(tunnel->line);

    g_object_run_dispose(G_OBJECT(tunnel->owner));
    while (soup_websocket_connection_get_state(tunnel->owner) != SOUP_WEBSOCKET_STATE_CLOSED)
        g_main_context_iteration(tunnel->line->context, TRUE);
    g_object_unref(tunnel->owner);
}

static void tunnel_clear(void *user)
{
    struct tunnel *tunnel = user;

    close_owner(tunnel);
    line_return(tunnel->line);
    g_bytes_unref(tunnel->early);
}

static void tunnel_release(void *tunnel)
{
    g_atomic_rc_box_release_full(tunnel, tunnel_clear);
}

static gboolean on_last_bytes_read(void *user)
{
    shutdown(((struct tunnel *)user)->client, SHUT_RDWR);
    return G_SOURCE_REMOVE;
}

static void attach(GSource *source, GSourceFunc function, struct tunnel *tunnel)
{
    g_source_set_callback(source, function, tunnel, NULL);
    g_source_attach(source, g_main_context_get_thread_default());
    g_source_unref(source);
}

static gboolean on_client_gone(int fd, GIOCondition condition, void *tunnel)
{
    attach(g_timeout_source_new(WEBSOCKET_LAST_BYTES_MS), on_last_bytes_read, tunnel);
    return G_SOURCE_REMOVE;
}

static void splice_until_end(struct tunnel *tunnel)
{
    g_autoptr(GMainContext) context = g_main_context_new();
    g_autoptr(GMainContextPusher) pusher = g_main_context_pusher_new(context);
    g_autoptr(GSocket) socket =
        g_socket_new_from_fd(fcntl(tunnel->client, F_DUPFD_CLOEXEC, 0), NULL);
    GIOStream *owner = soup_websocket_connection_get_io_stream(tunnel->owner);
    g_autoptr(GAsyncResult) result = NULL;
    size_t size;
    const void *early = g_bytes_get_data(tunnel->early, &size);

    if (!socket || (size > 0 && !g_output_stream_write_all(g_io_stream_get_output_stream(owner),
                                                           early, size, NULL, NULL, NULL)))
        return;

    g_autoptr(GSocketConnection) client = g_socket_connection_factory_create_connection(socket);
    attach(g_unix_fd_source_new(tunnel->wire, (GIOCondition)(POLLRDHUP | POLLHUP | POLLERR)),
           G_SOURCE_FUNC(on_client_gone), tunnel);
    g_io_stream_splice_async(G_IO_STREAM(client), owner, G_IO_STREAM_SPLICE_NONE,
                             G_PRIORITY_DEFAULT, NULL, line_store_result, &result);
    while (!result)
        g_main_context_iteration(context, TRUE);
    while (g_main_context_iteration(context, FALSE))
        ;
}

static void end_tunnel(struct tunnel *tunnel)
{
    MHD_upgrade_action(tunnel->upgrade, MHD_UPGRADE_ACTION_CLOSE);
    tunnel_release(tunnel);
}

static void *run_tunnel(void *tunnel)
{
    splice_until_end(tunnel);
    end_tunnel(tunnel);
    return NULL;
}

/* The connection's own thread is needed to encrypt, so the tunnel gets another. */
static void on_upgraded(void *user, struct MHD_Connection *connection, void *request,
                        const char *early, size_t early_size, MHD_socket client,
                        struct MHD_UpgradeResponseHandle *upgrade)
{
    struct tunnel *tunnel = g_atomic_rc_box_acquire(user);

    tunnel->client = client;
    tunnel->upgrade = upgrade;
    tunnel->early = g_bytes_new(early, early_size);

    GThread *thread = g_thread_try_new("tunnel", run_tunnel, tunnel, NULL);
    if (thread)
        g_thread_unref(thread);
    else
        end_tunnel(tunnel);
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

    struct tunnel *tunnel = g_atomic_rc_box_new0(struct tunnel);
    *tunnel = (struct tunnel){ line, owner, .wire = request_socket(request) };
    request->attached = tunnel;
    request->release_attached = tunnel_release;
    respond(request, 101, NULL, MHD_create_response_for_upgrade(on_upgraded, tunnel));
    websocket_accept(request, request_header(request, "Sec-WebSocket-Key"));
}
