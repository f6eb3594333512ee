#include "sessiond/api/fleet/line.h"

#include <glib-unix.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>

#include "common/clock.h"
#include "common/files/pem.h"
#include "sessiond/api/host/fleet.h"
#include "sessiond/api/host/host.h"

enum {
    IDLE_S = 30, /* well within the minute after which the peer closes a silent connection */
    MAX_IDLE_LINES = 256,
    MAX_PEERS = 4096,
    PROBE_S = 2,
    LOST_AFTER_MS = 6000,
    STALLED_AFTER_MS = 120000,
};

static GTlsDatabase *authorities;
static GMutex lock;
static GQueue idle; /* the newest first */

int lines_configure(struct failure *failure)
{
    g_autofree char *path = pem_lend_certificates(host.fleet_ca, failure);
    g_autoptr(GError) error = NULL;

    if (!path)
        return host_blame_flag("--fleet-ca", failure);
    authorities = g_tls_file_database_new(path, &error);
    if (!authorities)
        return refuse(failure, 500, "invalid_file", "--fleet-ca: %s", error->message);
    return 0;
}

static struct line *line_new(const char *purpose)
{
    struct line *line = g_new(struct line, 1);

    *line = (struct line){ g_strdup(purpose), g_main_context_new(), .cancel = g_cancellable_new() };

    ON_LINE(line);
    line->session = soup_session_new_with_options("tls-database", authorities, "proxy-resolver",
                                                  NULL, "timeout", 0, "idle-timeout", IDLE_S,
                                                  "max-conns", MAX_PEERS, NULL);
    soup_session_remove_feature_by_type(line->session, SOUP_TYPE_CONTENT_DECODER);
    soup_session_remove_feature_by_type(line->session, SOUP_TYPE_AUTH_MANAGER);
    soup_session_remove_feature_by_type(line->session, SOUP_TYPE_WEBSOCKET_EXTENSION_MANAGER);
    return line;
}

static void run_pending(struct line *line)
{
    ON_LINE(line);

    while (g_main_context_iteration(line->context, FALSE))
        ;
}

static void line_free(void *user)
{
    struct line *line = user;

    g_main_context_push_thread_default(line->context);
    soup_session_abort(line->session);
    run_pending(line);
    g_object_unref(line->session);
    run_pending(line);
    g_main_context_pop_thread_default(line->context);
    g_main_context_unref(line->context);
    g_object_unref(line->cancel);
    g_free(line->purpose);
    g_free(line);
}

static struct line *find_idle(const char *purpose)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);

    for (GList *link = idle.head; link; link = link->next) {
        struct line *line = link->data;

        if (g_strcmp0(line->purpose, purpose) == 0) {
            g_queue_delete_link(&idle, link);
            return line;
        }
    }
    return NULL;
}

static gboolean on_client_gone(int fd, GIOCondition condition, void *cancel)
{
    g_cancellable_cancel(cancel);
    return G_SOURCE_REMOVE;
}

struct line *line_take(const char *purpose, int client)
{
    struct line *line = find_idle(purpose) ?: line_new(purpose);

    run_pending(line); /* closes the connections that have been idle for too long */
    if (client >= 0) {
        line->watch = g_unix_fd_source_new(client, (GIOCondition)(POLLRDHUP | POLLHUP | POLLERR));
        g_source_set_callback(line->watch, G_SOURCE_FUNC(on_client_gone), line->cancel, NULL);
        g_source_attach(line->watch, line->context);
    }
    return line;
}

static void stop_watching(struct line *line)
{
    if (line->watch)
        g_source_destroy(line->watch);
    g_clear_pointer(&line->watch, g_source_unref);
}

void line_return(struct line *line)
{
    GList *unwanted = NULL;

    stop_watching(line);
    if (!line->purpose || g_cancellable_is_cancelled(line->cancel)) {
        line_free(line);
        return;
    }
    run_pending(line);

    int64_t now = line->idle_since_ms = clock_ms();
    g_mutex_lock(&lock);
    g_queue_push_head(&idle, line);
    while (idle.length > MAX_IDLE_LINES ||
           now - ((struct line *)idle.tail->data)->idle_since_ms > IDLE_S * INT64_C(1000))
        unwanted = g_list_prepend(unwanted, g_queue_pop_tail(&idle));
    g_mutex_unlock(&lock);
    g_list_free_full(unwanted, line_free);
}

/* A host that loses its power says nothing, so the kernel is told to keep asking. */
static void on_network_event(SoupMessage *message, GSocketClientEvent event, GIOStream *stream,
                             void *patient)
{
    if (event == G_SOCKET_CLIENT_CONNECTING) {
        GSocket *socket = g_socket_connection_get_socket(G_SOCKET_CONNECTION(stream));

        g_socket_set_keepalive(socket, TRUE);
        g_socket_set_option(socket, IPPROTO_TCP, TCP_KEEPIDLE, PROBE_S, NULL);
        g_socket_set_option(socket, IPPROTO_TCP, TCP_KEEPINTVL, PROBE_S, NULL);
        g_socket_set_option(socket, IPPROTO_TCP, TCP_USER_TIMEOUT, LOST_AFTER_MS, NULL);
    } else if (event == G_SOCKET_CLIENT_CONNECTED && patient) {
        g_socket_set_option(g_socket_connection_get_socket(G_SOCKET_CONNECTION(stream)),
                            IPPROTO_TCP, TCP_USER_TIMEOUT, STALLED_AFTER_MS, NULL);
    } else if (event == G_SOCKET_CLIENT_TLS_HANDSHAKING) {
        g_autoptr(GSocketConnectable) name = g_network_address_new(fleet_service(), 0);

        g_tls_client_connection_set_server_identity(G_TLS_CLIENT_CONNECTION(stream), name);
    }
}

SoupMessage *line_message(const char *method, const char *address, const char *path,
                          const char *query, bool patient)
{
    g_autoptr(GUri) uri =
        g_uri_build(SOUP_HTTP_URI_FLAGS, "https", NULL, address, host.port, path, query, NULL);
    g_autofree char *proof = fleet_derive("peer");
    SoupMessage *message = soup_message_new_from_uri(method, uri);

    soup_message_set_flags(message, SOUP_MESSAGE_NO_REDIRECT);
    soup_message_headers_replace(soup_message_get_request_headers(message), FLEET_HEADER, proof);
    g_signal_connect(message, "network-event", G_CALLBACK(on_network_event),
                     patient ? message : NULL);
    return message;
}

static void attach_body(SoupMessage *message, void *body)
{
    g_autofree char *type = g_strdup(
        soup_message_headers_get_one(soup_message_get_request_headers(message), "Content-Type"));

    soup_message_set_request_body_from_bytes(message, type, body);
}

static void release_body(void *body, GClosure *closure)
{
    g_bytes_unref(body);
}

void line_set_body(SoupMessage *message, GBytes *body)
{
    attach_body(message, body);
    g_signal_connect_data(message, "restarted", G_CALLBACK(attach_body), g_bytes_ref(body),
                          release_body, 0);
}

void line_store_result(GObject *source, GAsyncResult *result, void *slot)
{
    *(GAsyncResult **)slot = g_object_ref(result);
}

void line_await(struct line *line, GAsyncResult **slot)
{
    ON_LINE(line);

    while (!*slot)
        g_main_context_iteration(line->context, TRUE);
}

ssize_t line_read(struct line *line, GInputStream *body, void *buffer, size_t size)
{
    ON_LINE(line);
    g_autoptr(GAsyncResult) result = NULL;

    g_input_stream_read_async(body, buffer, size, G_PRIORITY_DEFAULT, line->cancel,
                              line_store_result, &result);
    line_await(line, &result);
    return g_input_stream_read_finish(body, result, NULL);
}

void line_close_body(struct line *line, GInputStream *body, bool whole)
{
    ON_LINE(line);
    char byte;

    stop_watching(line);
    /* libsoup keeps a connection only once it has reported the end. */
    if (!whole || line_read(line, body, &byte, 1) != 0)
        g_cancellable_cancel(line->cancel);
    if (body) {
        g_input_stream_close(body, line->cancel, NULL);
        g_object_unref(body);
    }
}
