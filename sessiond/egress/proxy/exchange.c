#include "sessiond/egress/proxy/connection.h"

#include <string.h>

#include "common/clock.h"
#include "common/fields.h"
#include "common/text.h"
#include "sessiond/egress/approvals/redact.h"
#include "sessiond/egress/http/path.h"
#include "sessiond/egress/proxy/keeper.h"
#include "sessiond/egress/proxy/page.h"

enum {
    MAX_BODY = 16 << 20,
    MAX_LOGGED_PATH = 512,
    SETBACK_FRESH_MS = 2000,
};

struct exchange {
    struct connection *connection;
    struct reader reader;
    struct request request;
    struct host host;
    int buffered;  /* our share of the gateway's count */
    json_t *event; /* until it is reported */
    bool reused;   /* the site's connection is older than this request */
    struct failure failure;
};

static int read_head(struct exchange *x)
{
    int r = reader_head(&x->reader, CONNECTION_IDLE_MS);

    if (r == -EMSGSIZE)
        return refuse(&x->failure, 431, "headers_too_large",
                      "A request can have %d headers and %d KiB of them.", READER_MAX_HEADERS,
                      READER_MAX_HEAD >> 10);
    if (r == -EBADMSG)
        return refuse(&x->failure, 400, "bad_request",
                      "This is not HTTP/1.1, or it can be read in more than one way.");
    return r < 0 ? -ECANCELED : 0;
}

static int read_target(struct exchange *x)
{
    const struct connection *connection = x->connection;
    struct request *request = &x->request;
    const char *target = request->head->line->str;

    request->tls = connection->client.tls != NULL;
    x->host = connection->tunnel;
    if (connection->tunnelled ? *target != '/'
                              : !host_parse_url(target, &x->host, &request->tls, &target))
        return refuse(&x->failure, 400, "bad_request",
                      "The request must name a path in a tunnel, and outside one an http URL with "
                      "a valid host and no password.");

    size_t length = strcspn(target, "?");
    request->path = length > 0 ? g_strndup(target, length) : g_strdup("/");
    request->query = target[length] ? g_string_new(target + length + 1) : NULL;

    g_autofree char *logged = text_cut(request->path, MAX_LOGGED_PATH);
    logged[strcspn(logged, "#;")] = '\0'; /* a parameter is often a session's id */
    x->event = json_pack("{s:s, s:s}", "method", request->head->method, "path", logged);
    return 0;
}

static int choose_route(struct exchange *x)
{
    struct connection *connection = x->connection;
    bool fresh = connection->setback_ms && clock_ms() - connection->setback_ms < SETBACK_FRESH_MS;
    int r = -EHOSTUNREACH;

    connection->setback_ms = 0;
    /* A site that just failed is not waited for twice. A rule may have changed at any time. */
    if (fresh && connection->setback.status >= 500)
        x->failure = connection->setback;
    else
        r = route_choose(connection, &x->host, &x->failure);
    if (r < 0 && fresh)
        g_clear_pointer(&x->event, json_decref); /* the tunnel has reported it */
    return r;
}

static int check_host_header(struct exchange *x)
{
    struct head *head = x->request.head;
    const char *value = head_get(head, "Host");
    int default_port = x->request.tls ? 443 : 80;
    char name[HOST_MAX_TEXT];
    struct host named;

    if (!value) {
        head_add(head, "Host", host_format(&x->host, default_port, name));
        return 0;
    }
    if (head_count(head, "Host") > 1 || !g_str_is_ascii(value) ||
        !host_parse(value, strlen(value), x->host.port, &named) || !host_same(&named, &x->host) ||
        named.port != x->host.port)
        return refuse(&x->failure, 403, "name_mismatch",
                      "The request's Host header must name %s, where its connection goes.",
                      host_format(&x->host, default_port, name));
    return 0;
}

static int tidy_headers(struct exchange *x)
{
    static const char go_on[] = "HTTP/1.1 100 Continue\r\n\r\n";
    struct head *head = x->request.head;
    bool expects = head_get(head, "Expect") && x->reader.has_body && !x->reader.old_version;

    head_remove(head, "Proxy-Connection");
    head_remove(head, "Proxy-Authorization");
    head_remove(head, "Expect");
    x->request.websocket = x->reader.upgrade && head_count(head, "Upgrade") == 1 &&
                           g_ascii_strcasecmp(head_get(head, "Upgrade"), "websocket") == 0;
    /* After any other upgrade, such as h2c, requests would pass unseen. */
    if (!x->request.websocket)
        head_remove(head, "Upgrade");
    x->reader.upgrade = x->request.websocket;
    return expects && stream_write(&x->connection->client, go_on, strlen(go_on)) < 0 ? -ECANCELED
                                                                                     : 0;
}

static int read_body(struct exchange *x)
{
    int r;

    if (x->request.body)
        return 0;
    x->request.body = g_string_new(NULL);
    while ((r = reader_body(&x->reader)) > 0) {
        int size = (int)x->reader.piece->len;

        x->buffered += size;
        if (g_atomic_int_add(&x->connection->gateway->buffered, size) + size >
                GATEWAY_MAX_BUFFERED ||
            x->buffered > MAX_BODY)
            return refuse(&x->failure, 413, "body_too_large",
                          "A request that an approval or a secret applies to can carry %d MiB, and "
                          "all of them together %d MiB.",
                          MAX_BODY >> 20, GATEWAY_MAX_BUFFERED >> 20);
        g_string_append_len(x->request.body, x->reader.piece->str, size);
    }
    return r < 0 ? refuse(&x->failure, 400, "bad_request", "The request's body is cut or broken.")
                 : 0;
}

static int refuse_unapproved(struct exchange *x, const char *state)
{
    g_autofree char *code = g_strconcat("approval_", state, NULL);

    json_object_set_new(x->event, "approval", json_string(state));
    return refuse(&x->failure, 403, code,
                  "This request needs a person's approval, and %s. It was not sent.",
                  strcmp(state, "denied") == 0    ? "the reviewer denied it"
                  : strcmp(state, "expired") == 0 ? "nobody decided in time"
                                                  : "the question was withdrawn");
}

static int hold(struct exchange *x, int timeout_s)
{
    struct gateway *gateway = x->connection->gateway;
    AUTO_MESSAGE struct message reply = { 0 };
    int r = -EBUSY;

    if (g_atomic_int_add(&gateway->held, 1) < GATEWAY_MAX_HELD)
        r = keeper_ask(gateway->keeper, "hold",
                       json_pack("{s:o, s:i}", "request",
                                 redact_request(&x->request, gateway->secrets), "timeout_s",
                                 timeout_s),
                       x->connection->client.fd, &reply, &x->failure);
    g_atomic_int_add(&gateway->held, -1);
    /* The keeper has a limit too, which questions and actions also count against. */
    if (r == -EBUSY || (r == -EREMOTEIO && x->failure.status == 429)) {
        json_object_set_new(x->event, "approval", json_string("cancelled"));
        return refuse(&x->failure, 429, "approval_backlog",
                      "Too many approvals are waiting. Try again when some are decided.");
    }
    if (r < 0 || !get_bool(reply.body, "allow"))
        return refuse_unapproved(x, r < 0 ? "cancelled" : get_text(reply.body, "state") ?: "denied");
    json_object_set_new(x->event, "approval", json_string("allowed"));
    return 0;
}

static int seek_approval(struct exchange *x)
{
    struct approvals *approvals = x->connection->gateway->approvals;
    int timeout_s = approvals_timeout_s(approvals, &x->request);

    if (timeout_s == 0)
        return 0;

    int r = read_body(x);
    if (r < 0)
        return r;
    /* A connection that has sat idle may die under the request, which is sent only once. */
    stream_close(&x->connection->site);
    if (!approvals_take_armed(approvals, &x->request))
        return hold(x, timeout_s);
    json_object_set_new(x->event, "approval", json_string("armed"));
    return 0;
}

static int guard(struct exchange *x)
{
    const struct gateway *gateway = x->connection->gateway;
    int r = 0;

    if (!route_is_guarded(x->connection))
        return 0;
    if (path_is_ambiguous(x->request.path) || request_overrides_path(&x->request) ||
        head_count(x->request.head, "Content-Type") > 1)
        return refuse(&x->failure, 400, "ambiguous_request",
                      "Servers read this request's path or headers in different ways, so it cannot "
                      "be checked against the session's rules. Use the plain address.");
    if (approvals_need_body(gateway->approvals, &x->request) ||
        secrets_need_body(gateway->secrets, &x->request))
        r = read_body(x);
    return r ?: seek_approval(x);
}

static int connect_site(struct exchange *x)
{
    struct connection *connection = x->connection;

    x->reused = stream_is_idle(&connection->site);
    if (!x->reused)
        stream_close(&connection->site);

    int r = route_connect(connection, x->request.tls, &x->failure);
    if (get_text(x->event, "approval") && stream_peer_left(&connection->client))
        return refuse_unapproved(x, "cancelled");
    return r;
}

/* Comes after connect_site: the site has proved who it is, and a one-time code is at its newest. */
static int fill_secrets(struct exchange *x)
{
    struct connection *connection = x->connection;
    struct head *head = x->request.head;

    if (connection->in_guest ||
        !secrets_guard(connection->gateway->secrets, &connection->destination))
        return 0;
    secrets_fill(connection->gateway->secrets, &x->request, x->event);
    /* The reply must be whole and readable, or an echo could slip out in slices. */
    head_remove(head, "Range");
    head_remove(head, "Request-Range");
    head_remove(head, "If-Range");
    head_remove(head, "Sec-WebSocket-Extensions");
    if (head_get(head, "Available-Dictionary")) {
        head_remove(head, "Available-Dictionary");
        head_set(head, "Accept-Encoding", "gzip, deflate, br, zstd");
    }
    return 0;
}

static GString *format_head(struct exchange *x)
{
    const struct request *request = &x->request;
    GString *out = g_string_new(request->head->method);
    char name[HOST_MAX_TEXT];

    g_string_append_c(out, ' ');
    if (route_speaks_to_parent(x->connection, request->tls)) {
        const char *authorization = x->connection->gateway->parent->authorization;

        g_string_append_printf(out, "http://%s", host_format(&x->host, 80, name));
        if (authorization)
            head_add(request->head, "Proxy-Authorization", authorization);
    }
    if (request->body && x->reader.has_body) {
        g_autofree char *length = g_strdup_printf("%zu", request->body->len);

        head_remove(request->head, "Transfer-Encoding");
        head_set(request->head, "Content-Length", length);
    }
    g_string_append_printf(out, "%s%s%s HTTP/1.1\r\n", request->path, request->query ? "?" : "",
                           request->query ? request->query->str : "");
    head_append_headers(request->head, out);
    return out;
}

/* A site that stops reading may have answered already, so only the guest's faults are errors. */
static int send_request(struct exchange *x)
{
    struct stream *site = &x->connection->site;
    g_autoptr(GString) head = format_head(x);
    const GString *body = x->request.body;
    const GString *piece = x->reader.piece;
    int r;

    route_report(x->connection, g_steal_pointer(&x->event), NULL);
    if (stream_write(site, head->str, head->len) < 0)
        return 0;
    if (body) {
        stream_write(site, body->str, body->len);
        return 0;
    }
    while ((r = reader_body(&x->reader)) > 0)
        if (body_write(site, piece->str, piece->len, x->reader.chunked) < 0)
            return 0;
    if (r < 0)
        return -ECANCELED;
    body_end(site, x->reader.chunked);
    return 0;
}

static void release_body(struct exchange *x)
{
    g_atomic_int_add(&x->connection->gateway->buffered, -x->buffered);
    x->buffered = 0;
    if (x->request.body)
        g_string_free(g_steal_pointer(&x->request.body), TRUE);
}

/* Returns like response_forward. -ECANCELED asks for no page. */
static int run(struct exchange *x)
{
    static int (*const stages[])(struct exchange *) = {
        read_target, choose_route, check_host_header, tidy_headers,
        guard,       connect_site, fill_secrets,      send_request,
    };
    int r = read_head(x);

    if (r == 0 && !x->connection->tunnelled && strcmp(x->request.head->method, "CONNECT") == 0) {
        tunnel_serve_connect(x->connection, x->request.head);
        return 0;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(stages) && r == 0; i++)
        r = stages[i](x);
    release_body(x);
    if (r < 0)
        return r;
    r = response_forward(x->connection, &x->reader, &x->failure);
    /* The site closed an idle connection just then. Seeing the same, the browser tries again. */
    return r == -ENODATA && x->reused ? 0 : r;
}

void exchange_serve(struct connection *connection)
{
    for (int r = 1; r > 0;) {
        struct exchange x = { .connection = connection };

        reader_init(&x.reader, &connection->client, READ_REQUEST);
        x.request = (struct request){ &connection->destination, .head = &x.reader.head };
        r = run(&x);
        if (r < 0 && r != -ECANCELED) {
            if (x.event)
                route_report(connection, g_steal_pointer(&x.event), &x.failure);
            page_send(&connection->client, &x.failure,
                      g_strcmp0(x.reader.head.method, "HEAD") == 0);
        }
        json_decref(x.event);
        g_free(x.request.path);
        if (x.request.query)
            g_string_free(x.request.query, TRUE);
        reader_clear(&x.reader);
    }
}
