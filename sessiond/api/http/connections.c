#include "sessiond/api/http/connections.h"

#include <sys/socket.h>

#include "common/fields.h"
#include "sessiond/api/host/host.h"
#include "sessiond/api/host/registry.h"

enum {
    /* Beyond --max-connections, so that there is always room to hear a request and refuse it. */
    LOBBY = 256,
    /* Closed by us, and not yet cleared away by the library. */
    LEAVING = 1024,
    TENANT_SHARES = 2,
    SESSION_TOKEN_SHARES = 8,
    SMALLEST_SHARE = 8,
};

struct connection {
    int fd;
    GList in_spare; /* its data is NULL while it is not there */
    char *token;    /* while it is busy */
    char *tenant;   /* the same, if the token is a launcher's or of one of its sessions */
};

static GMutex lock;
static GQueue spare; /* the longest so first */
static GHashTable *busy_by_holder;
static int busy;

int connections_capacity(void)
{
    return (int)MIN((int64_t)host.max_connections + LOBBY + LEAVING, INT_MAX);
}

static int held_by(const char *holder)
{
    if (!busy_by_holder)
        busy_by_holder = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    return GPOINTER_TO_INT(g_hash_table_lookup(busy_by_holder, holder));
}

static void count(const char *holder, int change)
{
    if (!holder)
        return;

    int held = held_by(holder) + change;
    if (held > 0)
        g_hash_table_insert(busy_by_holder, g_strdup(holder), GINT_TO_POINTER(held));
    else
        g_hash_table_remove(busy_by_holder, holder);
}

static void forget(struct connection *connection)
{
    if (g_steal_pointer(&connection->in_spare.data))
        g_queue_unlink(&spare, &connection->in_spare);
    busy -= connection->token != NULL;
    count(connection->token, -1);
    count(connection->tenant, -1);
    g_clear_pointer(&connection->token, g_free);
    g_clear_pointer(&connection->tenant, g_free);
}

static void make_spare(struct connection *connection)
{
    forget(connection);
    connection->in_spare.data = connection;
    g_queue_push_tail_link(&spare, &connection->in_spare);
    while (busy + (int64_t)spare.length > (int64_t)host.max_connections + LOBBY) {
        struct connection *oldest = spare.head->data;

        /* The library closes the descriptor only after its last notice, so it is still this one. */
        shutdown(oldest->fd, SHUT_RDWR);
        forget(oldest);
    }
}

void connections_notify(void *user, struct MHD_Connection *socket, void **state,
                        enum MHD_ConnectionNotificationCode event)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    struct connection *connection = *state;

    if (event == MHD_CONNECTION_NOTIFY_STARTED) {
        *state = connection = g_new0(struct connection, 1);
        connection->fd =
            MHD_get_connection_info(socket, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
        make_spare(connection);
    } else if (connection) {
        forget(connection);
        g_free(g_steal_pointer(state));
    }
}

static struct connection *connection_of(struct MHD_Connection *socket)
{
    return MHD_get_connection_info(socket, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
}

static char *tenant_of(const struct caller *caller)
{
    json_auto_t *entry = *caller->session ? registry_find(caller->session) : NULL;

    return g_strdup(get_text(caller->launcher, "id") ?: get_text(entry, "launcher"));
}

static int check_share(const char *holder, int shares, const char *who, struct failure *failure)
{
    int share = MAX(host.max_connections / shares, SMALLEST_SHARE);

    if (held_by(holder) < share)
        return 0;
    return refuse(failure, 429, "rate_limited", "%s may have %d requests under way", who, share);
}

int connections_claim(const struct request *request, struct failure *failure)
{
    const struct caller *caller = &request->caller;
    g_autofree char *token = caller_key(caller);
    g_autofree char *tenant = tenant_of(caller);
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    struct connection *connection = connection_of(request->connection);

    if (busy >= host.max_connections)
        return refuse(failure, 503, "no_room",
                      "this host has all %d of its connections in use (--max-connections)",
                      host.max_connections);
    if ((*caller->session && check_share(token, SESSION_TOKEN_SHARES, "this token", failure) < 0) ||
        (tenant && check_share(tenant, TENANT_SHARES, "a launcher and its sessions", failure) < 0))
        return -EINVAL;
    forget(connection);
    busy++;
    count(token, 1);
    count(tenant, 1);
    connection->token = g_steal_pointer(&token);
    connection->tenant = g_steal_pointer(&tenant);
    return 0;
}

void connections_release(struct MHD_Connection *socket)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    struct connection *connection = connection_of(socket);

    if (connection && connection->token)
        make_spare(connection);
}
