#include "sessiond/egress/proxy/listener.h"

#include <glib-unix.h>
#include <sys/socket.h>

#include "sessiond/egress/net/thread.h"
#include "sessiond/egress/proxy/page.h"
#include "sessiond/egress/proxy/tunnel.h"

enum {
    RETRY_ACCEPT_MS = 100
};

struct listener {
    struct gateway *gateway;
    int fd;
    int port;
    guint source;
};

static GSList *listeners;

static void end_connection(struct connection *connection)
{
    g_atomic_int_add(&connection->route.gateway->connections, -1);
    connection_clear(connection);
    g_free(connection);
}

static void *run_connection(void *data)
{
    struct connection *connection = data;

    tunnel_serve(connection);
    pool_empty(&connection->pool);
    transport_close(&connection->route.early);
    transport_finish(&connection->guest);
    end_connection(connection);
    return NULL;
}

static void start_connection(const struct listener *listener, int fd)
{
    struct connection *connection = g_new(struct connection, 1);
    struct failure failure;

    connection_init(connection, listener->gateway, fd, listener->port);
    if (g_atomic_int_add(&listener->gateway->connections, 1) < GATEWAY_MAX_CONNECTIONS &&
        thread_start(run_connection, connection, NULL))
        return;
    failure_set(&failure, 503, "too_many_connections",
                "A session can have %d connections at once. Close some, and try again.",
                GATEWAY_MAX_CONNECTIONS);
    /* A new socket has room for the page, so this does not wait. */
    page_send(&connection->guest, &failure, false);
    transport_fill(&connection->guest, 0);
    end_connection(connection);
}

static gboolean watch_listener(void *data);

static gboolean on_acceptable(int listening_fd, GIOCondition condition, void *data)
{
    struct listener *listener = data;
    int fd = accept4(listening_fd, NULL, NULL, SOCK_CLOEXEC);

    if (fd >= 0) {
        start_connection(listener, fd);
    } else if (errno != EAGAIN && errno != ECONNABORTED && errno != EINTR) {
        /* Out of descriptors or memory: nothing signals that there is room again. */
        listener->source = g_timeout_add(RETRY_ACCEPT_MS, watch_listener, listener);
        return G_SOURCE_REMOVE;
    }
    return G_SOURCE_CONTINUE;
}

static gboolean watch_listener(void *data)
{
    struct listener *listener = data;

    listener->source = g_unix_fd_add(listener->fd, G_IO_IN, on_acceptable, listener);
    return G_SOURCE_REMOVE;
}

void listener_open(struct gateway *gateway, int fd, int port)
{
    struct listener *listener = g_new(struct listener, 1);

    *listener = (struct listener){ gateway, fd, port };
    g_unix_set_fd_nonblocking(fd, TRUE, NULL);
    listeners = g_slist_prepend(listeners, listener);
    g_mutex_lock(&gateway->lock);
    gateway->ports = g_slist_prepend(gateway->ports, GINT_TO_POINTER(port));
    g_mutex_unlock(&gateway->lock);
    watch_listener(listener);
}

bool listener_is_open(const struct gateway *gateway, int port)
{
    return g_slist_find(gateway->ports, GINT_TO_POINTER(port));
}

static void free_listener(void *data)
{
    struct listener *listener = data;

    g_source_remove(listener->source);
    close_fd(&listener->fd);
    g_free(listener);
}

void listener_forget_guest(struct gateway *gateway)
{
    g_clear_slist(&listeners, free_listener);
    g_mutex_lock(&gateway->lock);
    g_clear_slist(&gateway->ports, NULL);
    g_mutex_unlock(&gateway->lock);
    routes_cut_all(gateway);
    approvals_disarm(gateway->approvals);
}
