#include "sessiond/egress/proxy/connection.h"

#include <string.h>

#include "sessiond/egress/proxy/keeper.h"

static void set_admitted(struct connection *connection, bool admitted)
{
    g_mutex_lock(&connection->gateway->lock);
    connection->admitted = admitted;
    g_mutex_unlock(&connection->gateway->lock);
}

/* One step under the lock, so that a change of the rules either precedes it or sees it. */
static int judge(struct connection *connection, bool admit, struct failure *failure)
{
    struct gateway *gateway = connection->gateway;
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&gateway->lock);
    int r =
        network_judge(&gateway->network, &connection->destination, &connection->verdict, failure);

    connection->admitted = admit && r == 0;
    return r;
}

static int dial_guest(struct connection *connection, struct failure *failure)
{
    AUTO_MESSAGE struct message reply = { 0 };
    int port = connection->destination.host.port;

    if (keeper_ask(connection->gateway->keeper, "dial", json_pack("{s:i}", "port", port),
                   connection->client.fd, &reply, failure) < 0 ||
        reply.fd_count == 0)
        return refuse(failure, 502, "unreachable", "Nothing in the desktop listens on port %d.",
                      port);
    stream_open(&connection->site, message_take_fd(&reply, 0), connection->client.fd);
    return 0;
}

int route_choose(struct connection *connection, const struct host *host, struct failure *failure)
{
    struct destination *destination = &connection->destination;
    struct failure ignored;

    if ((connection->admitted || connection->in_guest) && destination->host.port == host->port &&
        strcmp(destination->host.name, host->name) == 0)
        return 0;
    set_admitted(connection, false);
    stream_close(&connection->site);
    connection->in_guest = false;
    *destination = (struct destination){ *host };

    int r = judge(connection, false, failure);
    if (r < 0) {
        /* Where we listen in the guest, dialling there would only come back to us. */
        connection->in_guest = host->kind == HOST_LOCALHOST &&
                               !gateway_is_listening(connection->gateway, host->port) &&
                               dial_guest(connection, &ignored) == 0;
        return connection->in_guest ? 0 : r;
    }
    r = destination_resolve(destination, failure);
    /* Behind a company's proxy, often only the proxy can resolve outside names. */
    if (r < 0 && !parent_carries(connection->gateway->parent, destination))
        return r;
    return judge(connection, true, failure);
}

bool route_is_guarded(const struct connection *connection)
{
    return approvals_guard(connection->gateway->approvals, &connection->destination) ||
           (!connection->in_guest &&
            secrets_guard(connection->gateway->secrets, &connection->destination));
}

bool route_is_inspected(const struct connection *connection)
{
    return (connection->gateway->inspect && !connection->in_guest) || route_is_guarded(connection);
}

bool route_speaks_to_parent(const struct connection *connection, bool tls)
{
    return !tls && !connection->tunnelled &&
           parent_carries(connection->gateway->parent, &connection->destination);
}

static int open_site(struct connection *connection, bool tls, struct failure *failure)
{
    const struct parent *parent = connection->gateway->parent;
    const struct destination *destination = &connection->destination;

    if (connection->in_guest)
        return dial_guest(connection, failure);
    if (parent_carries(parent, destination))
        return parent_connect(parent,
                              route_speaks_to_parent(connection, tls) ? NULL : &destination->host,
                              connection->client.fd, &connection->site, failure);

    int fd = destination_dial(destination, connection->client.fd, failure);
    if (fd < 0)
        return fd;
    stream_open(&connection->site, fd, connection->client.fd);
    return 0;
}

int route_connect(struct connection *connection, bool tls, struct failure *failure)
{
    if (tls != (connection->site.tls != NULL))
        stream_close(&connection->site);
    if (connection->site.fd >= 0)
        return 0;

    int r = open_site(connection, tls, failure);
    if (r == 0 && tls)
        r = tls_connect(connection->gateway->tls, &connection->site, &connection->destination.host,
                        failure);
    if (r < 0)
        stream_close(&connection->site);
    return r;
}

static void set_text(json_t *event, const char *name, const char *text)
{
    if (*text)
        json_object_set_new(event, name, json_string(text));
}

void route_report(struct connection *connection, json_t *event, const struct failure *failure)
{
    const struct host *host = &connection->destination.host;
    bool allowed = !failure || failure->status >= 500;
    json_auto_t *details = event;

    /* What stays inside the guest has not left the session. */
    if (connection->in_guest)
        return;

    json_t *notice =
        json_pack("{s:s, s:i, s:b}", "host", host->name, "port", host->port, "allowed", allowed);
    if (allowed || strcmp(failure->code, "denied") == 0)
        set_text(notice, "rule", connection->verdict.rule);
    if (failure)
        set_text(notice, allowed ? "error" : "reason", failure->code);
    set_text(notice, "suggest", connection->verdict.suggestion);
    json_object_update(notice, details);
    keeper_tell(connection->gateway->keeper, "request", notice);
}
