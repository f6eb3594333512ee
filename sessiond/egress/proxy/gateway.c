#include "sessiond/egress/proxy/gateway.h"

#include <glib-unix.h>
#include <pthread.h>
#include <sys/socket.h>

#include "sessiond/egress/proxy/connection.h"
#include "sessiond/egress/proxy/page.h"

enum {
    STACK_SIZE = 2 << 20, /* jansson parses by recursion, 2048 levels deep at most */
    RETRY_ACCEPT_MS = 100,
};

struct listener {
    struct gateway *gateway;
    int fd;
    int port;
    guint source;
};

static void end_connection(struct connection *connection)
{
    struct gateway *gateway = connection->gateway;

    g_mutex_lock(&gateway->lock);
    g_hash_table_remove(gateway->connections, connection);
    g_mutex_unlock(&gateway->lock);
    stream_close(&connection->site);
    stream_close(&connection->client);
    g_free(connection);
}

static void *run_connection(void *data)
{
    struct connection *connection = data;

    if (connection->loopback_port)
        tunnel_serve_loopback(connection);
    else
        exchange_serve(connection);
    stream_close(&connection->site);
    stream_finish(&connection->client);
    end_connection(connection);
    return NULL;
}

static bool start_thread(struct connection *connection)
{
    pthread_attr_t attributes;
    pthread_t thread;

    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);

    int error = pthread_create(&thread, &attributes, run_connection, connection);
    pthread_attr_destroy(&attributes);
    return error == 0;
}

static void start_connection(const struct listener *listener, int fd)
{
    struct gateway *gateway = listener->gateway;
    struct connection *connection = g_new(struct connection, 1);
    struct failure failure;

    *connection = (struct connection){ .gateway = gateway,
                                       .loopback_port = listener->port,
                                       .site = STREAM_CLOSED };
    stream_open(&connection->client, fd, -1);
    g_mutex_lock(&gateway->lock);
    g_hash_table_add(gateway->connections, connection);

    bool room = g_hash_table_size(gateway->connections) <= GATEWAY_MAX_CONNECTIONS;
    g_mutex_unlock(&gateway->lock);
    if (room && start_thread(connection))
        return;
    failure_set(&failure, 503, "too_many_connections",
                "A session can have %d connections at once. Close some, and try again.",
                GATEWAY_MAX_CONNECTIONS);
    /* A new socket has room for the page, so this does not wait. */
    page_send(&connection->client, &failure, false);
    stream_fill(&connection->client, 0);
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

void gateway_listen(struct gateway *gateway, int fd, int port)
{
    struct listener *listener = g_new(struct listener, 1);

    *listener = (struct listener){ gateway, fd, port };
    g_unix_set_fd_nonblocking(fd, TRUE, NULL);
    g_mutex_lock(&gateway->lock);
    gateway->listeners = g_slist_prepend(gateway->listeners, listener);
    g_mutex_unlock(&gateway->lock);
    watch_listener(listener);
}

bool gateway_is_listening(struct gateway *gateway, int port)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&gateway->lock);

    for (const GSList *each = gateway->listeners; each; each = each->next)
        if (((const struct listener *)each->data)->port == port)
            return true;
    return false;
}

static void free_listener(void *data)
{
    struct listener *listener = data;

    g_source_remove(listener->source);
    close_fd(&listener->fd);
    g_free(listener);
}

/* Every wait of its thread watches this socket. */
static void cut(const struct connection *connection)
{
    shutdown(connection->client.fd, SHUT_RDWR);
}

void gateway_forget_guest(struct gateway *gateway)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&gateway->lock);
    GHashTableIter each;
    void *connection;

    g_clear_slist(&gateway->listeners, free_listener);
    g_hash_table_iter_init(&each, gateway->connections);
    while (g_hash_table_iter_next(&each, &connection, NULL))
        cut(connection);
    approvals_disarm(gateway->approvals);
}

void gateway_update(struct gateway *gateway, const json_t *rules)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&gateway->lock);
    GHashTableIter each;
    void *key;

    network_update(&gateway->network, rules);
    g_hash_table_iter_init(&each, gateway->connections);
    while (g_hash_table_iter_next(&each, &key, NULL)) {
        const struct connection *connection = key;
        struct verdict verdict;
        struct failure failure;

        if (connection->admitted &&
            network_judge(&gateway->network, &connection->destination, &verdict, &failure) < 0)
            cut(connection);
    }
}
