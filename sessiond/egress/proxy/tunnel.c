#include "sessiond/egress/proxy/connection.h"

#include <poll.h>
#include <string.h>

#include "common/clock.h"
#include "sessiond/egress/proxy/page.h"
#include "sessiond/egress/proxy/traffic.h"

enum {
    TLS_HANDSHAKE_RECORD = 0x16,
    MAX_METHOD = 12,
};

enum protocol {
    PROTOCOL_NONE,
    PROTOCOL_TLS,
    PROTOCOL_HTTP,
    PROTOCOL_OTHER,
};

static bool starts_like_http(const GByteArray *bytes)
{
    g_autofree char *start = g_strndup((const char *)bytes->data, MIN(bytes->len, MAX_METHOD + 2));
    size_t method = strspn(start, "ABCDEFGHIJKLMNOPQRSTUVWXYZ");

    return method > 0 && g_str_has_prefix(start + method, " /");
}

/* Waits for either side's first bytes: in SSH or MySQL the server speaks first. */
static enum protocol sniff(struct connection *connection, bool web_only)
{
    struct stream *client = &connection->client;
    struct pollfd fds[] = { { client->fd, POLLIN, 0 }, { connection->site.fd, POLLIN, 0 } };

    if (client->in->len == 0) {
        bool greeted = connection->site.fd >= 0 && connection->site.in->len > 0;

        if (!greeted && TEMP_FAILURE_RETRY(poll(fds, 2, CONNECTION_IDLE_MS)) <= 0)
            return PROTOCOL_NONE;
        if (!fds[0].revents)
            return web_only ? PROTOCOL_NONE : PROTOCOL_OTHER;
        if (stream_fill(client, CONNECTION_IDLE_MS) <= 0)
            return PROTOCOL_NONE;
    }
    if (client->in->data[0] == TLS_HANDSHAKE_RECORD)
        return PROTOCOL_TLS;
    return web_only || starts_like_http(client->in) ? PROTOCOL_HTTP : PROTOCOL_OTHER;
}

static void relay(struct connection *connection)
{
    route_report(connection, NULL, NULL);
    traffic_relay(connection);
}

/* On a shared server, the name in the handshake chooses the site, not the one that we judged. */
static int check_server_name(struct connection *connection, struct failure *failure)
{
    struct host *tunnel = &connection->tunnel;
    g_autofree char *name = NULL;
    struct host named;
    int r = tls_peek_name(connection->gateway->tls, &connection->client, &name);

    if (r == -EPROTO)
        return refuse(failure, 400, "bad_tls", "This is not a handshake of TLS 1.2 or later.");
    if (r < 0)
        return fail_errno(failure, r, "the handshake was cut");
    if (name ? !host_parse_name(name, &named) || !host_same(&named, tunnel)
             : tunnel->kind == HOST_NAME)
        return refuse(failure, 403, "name_mismatch",
                      "The handshake does not name the tunnel's host.");
    if (tunnel->kind == HOST_LOCALHOST && (name || connection->loopback_port))
        g_strlcpy(tunnel->name, name ? named.name : "127.0.0.1", sizeof(tunnel->name));
    return 0;
}

static void serve_tls(struct connection *connection)
{
    struct failure failure;

    if (check_server_name(connection, &failure) < 0) {
        if (failure.status < 500 && !connection->setback_ms)
            route_report(connection, NULL, &failure);
    } else if (connection->site.fd >= 0) {
        relay(connection);
    } else if (tls_accept(connection->gateway->tls, &connection->client, &connection->tunnel) ==
               0) {
        exchange_serve(connection);
    }
}

/* Leaves `site` open only if its bytes may pass unread. */
static int open_tunnel(struct connection *connection, const struct host *host)
{
    connection->tunnelled = true;
    connection->tunnel = *host;
    stream_close(&connection->site);

    int r = route_choose(connection, host, &connection->setback);
    if (r == 0 && route_is_inspected(connection))
        stream_close(&connection->site);
    else if (r == 0)
        r = route_connect(connection, false, &connection->setback);
    if (r < 0) {
        route_report(connection, NULL, &connection->setback);
        connection->setback_ms = clock_ms();
    }
    return r;
}

static void serve(struct connection *connection)
{
    int port = connection->tunnel.port;

    /* On the web's ports, another protocol would only be a way round the check of names. */
    switch (sniff(connection, connection->site.fd < 0 || port == 80 || port == 443)) {
    case PROTOCOL_TLS:
        serve_tls(connection);
        break;
    case PROTOCOL_HTTP:
        exchange_serve(connection);
        break;
    case PROTOCOL_OTHER:
        relay(connection);
        break;
    case PROTOCOL_NONE:
        break;
    }
}

void tunnel_serve_loopback(struct connection *connection)
{
    struct host host = { HOST_LOCALHOST, "localhost", .port = connection->loopback_port };

    /* A program that waits for a port to open must see it close while the host's is closed. */
    if (open_tunnel(connection, &host) == 0 || connection->setback.status < 500)
        serve(connection);
}

void tunnel_serve_connect(struct connection *connection, const struct head *request)
{
    static const char established[] = "HTTP/1.1 200 Connection established\r\n\r\n";
    /* A browser shows nothing of a refused CONNECT, so it gets its page inside the tunnel. */
    bool browser = g_str_has_prefix(head_get(request, "User-Agent") ?: "", "Mozilla/");
    struct host host;

    if (!host_parse(request->line->str, request->line->len, -1, &host)) {
        failure_set(&connection->setback, 400, "bad_request", "CONNECT needs a host and a port.");
        page_send(&connection->client, &connection->setback, false);
    } else if (open_tunnel(connection, &host) < 0 && !browser) {
        page_send(&connection->client, &connection->setback, false);
    } else if (stream_write(&connection->client, established, strlen(established)) == 0) {
        serve(connection);
    }
}
