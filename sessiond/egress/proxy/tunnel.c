#include "sessiond/egress/proxy/tunnel.h"

#include <string.h>

#include "common/clock.h"
#include "common/fields.h"
#include "guest-agent/shared/layout.h"
#include "sessiond/egress/proxy/page.h"
#include "sessiond/egress/proxy/serve_http1.h"
#include "sessiond/egress/proxy/serve_http2.h"
#include "sessiond/egress/proxy/sniff.h"
#include "sessiond/egress/route/traffic.h"

static void relay(struct connection *connection, struct stream *site)
{
    route_report(&connection->route, NULL, NULL);
    traffic_relay(&connection->route, &connection->guest, site);
}

static void note_setback(struct connection *connection)
{
    route_report(&connection->route, NULL, &connection->setback);
    connection->setback_ms = clock_ms();
}

/* On the web's ports, another protocol would only be a way round the check of names. */
static bool is_web_port(const struct host *host)
{
    return host->port == 80 || host->port == 443;
}

/* On a shared server, the name in the handshake chooses the site, not the one that we judged. */
static int read_hello(struct connection *connection, struct hello *hello, struct failure *failure)
{
    struct host *tunnel = &connection->tunnel;
    struct host named;
    int r = tls_peek(connection->route.gateway->tls, &connection->guest, hello);

    if (r == -EPROTO)
        return refuse(failure, 400, "bad_tls", "This is not a handshake of TLS 1.2 or later.");
    if (r < 0)
        return fail_errno(failure, r, "the handshake was cut");
    if (hello->name ? !host_parse_name(hello->name, &named) || !host_same(&named, tunnel)
                    : tunnel->kind == HOST_NAME)
        return refuse(failure, 403, "name_mismatch",
                      "The handshake does not name the tunnel's host.");
    if (tunnel->kind == HOST_LOCALHOST && (hello->name || connection->loopback_port))
        g_strlcpy(tunnel->name, hello->name ? named.name : "127.0.0.1", sizeof(tunnel->name));
    return 0;
}

/* The guest gets the version that the site would have given it. But in HTTP/1 a browser has six
 * connections to a site, and six held requests would leave it none. */
static const char *choose_protocol(const struct connection *connection, const struct hello *hello,
                                   const struct stream *site)
{
    const struct route *route = &connection->route;
    bool may_hold =
        site->fd >= 0 && approvals_guard(route->gateway->approvals, &route->destination);

    if (hello_offers(hello, "http/1.1") &&
        !(hello_offers(hello, "h2") && (may_hold || stream_speaks_http2(site))))
        return "http/1.1";
    return hello_offers(hello, "h2") ? "h2" : NULL;
}

static void serve_inspected(struct connection *connection, const struct hello *hello)
{
    struct route *route = &connection->route;
    AUTO_STREAM struct stream site = STREAM_CLOSED;

    if (!connection->setback_ms && hello_offers(hello, "h2") &&
        (route_choose(route, &connection->tunnel, NULL, &connection->setback) < 0 ||
         link_dial(route, true, NAMES("h2", "http/1.1"), &site, &connection->setback) < 0))
        note_setback(connection);
    if (tls_accept(route->gateway->tls, &connection->guest, &connection->tunnel,
                   choose_protocol(connection, hello, &site)) < 0)
        return;
    if (site.fd >= 0)
        pool_add(&connection->pool, &route->destination, &site);
    if (stream_speaks_http2(&connection->guest))
        serve_http2(connection);
    else
        serve_http1(connection, NULL);
}

static void serve_tls(struct connection *connection, bool unread)
{
    AUTO_HELLO struct hello hello = { 0 };
    struct failure failure;

    if (read_hello(connection, &hello, &failure) < 0) {
        if (failure.status < 500 && !connection->setback_ms)
            route_report(&connection->route, NULL, &failure);
    } else if (unread) {
        relay(connection, &connection->route.early);
    } else {
        serve_inspected(connection, &hello);
    }
}

/* Leaves the route's `early` open only if its bytes may pass unread. */
static int open_tunnel(struct connection *connection, const struct host *host)
{
    struct route *route = &connection->route;

    route->tunnelled = true;
    connection->tunnel = *host;
    pool_empty(&connection->pool);

    int r = route_choose(route, host, NULL, &connection->setback);
    if (r == 0 && route_is_inspected(route))
        stream_close(&route->early);
    else if (r == 0 && route->early.fd < 0)
        r = route_dial(route, false, &route->early, &connection->setback);
    if (r < 0)
        note_setback(connection);
    return r;
}

static void serve_tunnel(struct connection *connection)
{
    struct stream *site = &connection->route.early;
    bool unread = site->fd >= 0;

    switch (sniff(&connection->guest, unread && !is_web_port(&connection->tunnel) ? site : NULL,
                  CONNECTION_IDLE_MS)) {
    case PROTOCOL_TLS:
        serve_tls(connection, unread);
        break;
    case PROTOCOL_HTTP:
        if (unread)
            pool_add(&connection->pool, &connection->route.destination, site);
        serve_http1(connection, NULL);
        break;
    case PROTOCOL_OTHER:
        relay(connection, site);
        break;
    case PROTOCOL_NONE:
        break;
    }
}

static void serve_loopback(struct connection *connection)
{
    struct host host = { HOST_LOCALHOST, "localhost", .port = connection->loopback_port };

    /* A program that waits for a port to open must see it close while the host's is closed. */
    if (open_tunnel(connection, &host) == 0 || connection->setback.status < 500)
        serve_tunnel(connection);
}

static void serve_connect(struct connection *connection, const struct head *request)
{
    static const char established[] = "HTTP/1.1 200 Connection established\r\n\r\n";
    /* A browser shows nothing of a refused CONNECT, so it gets its page inside the tunnel. */
    bool browser = g_str_has_prefix(head_get(request, "User-Agent") ?: "", "Mozilla/");
    struct host host;

    if (!host_parse(request->line->str, request->line->len, -1, &host)) {
        failure_set(&connection->setback, 400, "bad_request", "CONNECT needs a host and a port.");
        page_send(&connection->guest, &connection->setback, false);
    } else if (open_tunnel(connection, &host) < 0 && !browser) {
        page_send(&connection->guest, &connection->setback, false);
    } else if (stream_write(&connection->guest, established, strlen(established)) == 0) {
        serve_tunnel(connection);
    }
}

/* For plain HTTP the browser first tries the proxy over TLS, the only way in which it speaks HTTP/2
 * to one. If nothing can be held, we hang up, and it goes on to the plain proxy. */
static void serve_secure_proxy(struct connection *connection)
{
    const struct gateway *gateway = connection->route.gateway;
    const struct host proxy = { HOST_ADDRESS, GUEST_PROXY_ADDRESS };

    if (approvals_hold_any(gateway->approvals) &&
        tls_accept(gateway->tls, &connection->guest, &proxy, "h2") == 0 &&
        stream_speaks_http2(&connection->guest))
        serve_http2(connection);
}

static void serve_proxy(struct connection *connection)
{
    enum protocol protocol = sniff(&connection->guest, NULL, CONNECTION_IDLE_MS);
    AUTO_HEAD struct head connect;

    head_init(&connect);
    if (protocol == PROTOCOL_TLS)
        serve_secure_proxy(connection);
    else if (protocol == PROTOCOL_HTTP && serve_http1(connection, &connect))
        serve_connect(connection, &connect);
}

void tunnel_serve(struct connection *connection)
{
    if (connection->loopback_port)
        serve_loopback(connection);
    else
        serve_proxy(connection);
}
