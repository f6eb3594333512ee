#include "sessiond/api/http/upgraded.h"

#include <gnutls/gnutls.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <string.h>

#include "common/io.h"
#include "sessiond/api/host/host.h"

enum {
    RECORD_SIZE = 16 << 10,
    GOODBYE_MS = 1000,
};

struct serving {
    struct request *request;
    upgraded_handler *handler;
    GBytes *early;
    int socket;
};

/* One direction. It reads only when all that it last read has been passed on. */
struct lane {
    char bytes[RECORD_SIZE];
    size_t size;
    size_t sent;
    bool ended;
};

struct pump {
    gnutls_session_t tls;
    int wire;
    int plain;
    struct lane in;
    struct lane out;
};

static bool tls_must_wait(ssize_t result)
{
    return result < 0 && !gnutls_error_is_fatal((int)result);
}

static bool is_full(const struct lane *lane)
{
    return lane->sent < lane->size;
}

static void fill(struct lane *lane, ssize_t got, bool must_wait)
{
    lane->size = (size_t)MAX(got, 0);
    lane->sent = 0;
    lane->ended = got <= 0 && !must_wait;
}

/* These two return whether anything moved. */
static bool move_in(struct pump *pump)
{
    struct lane *in = &pump->in;

    if (!is_full(in) && !in->ended) {
        ssize_t got = gnutls_record_recv(pump->tls, in->bytes, sizeof(in->bytes));

        fill(in, got, tls_must_wait(got));
        if (in->ended)
            shutdown(pump->plain, SHUT_WR);
    }
    if (!is_full(in))
        return false;

    ssize_t sent =
        send(pump->plain, in->bytes + in->sent, in->size - in->sent, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent < 0 && errno != EAGAIN)
        fill(in, 0, false);
    in->sent += (size_t)MAX(sent, 0);
    return sent > 0;
}

static bool move_out(struct pump *pump)
{
    struct lane *out = &pump->out;

    if (!is_full(out)) {
        ssize_t got = recv(pump->plain, out->bytes, sizeof(out->bytes), MSG_DONTWAIT);

        fill(out, got, got < 0 && errno == EAGAIN);
    }
    if (!is_full(out))
        return false;

    ssize_t sent = gnutls_record_send(pump->tls, out->bytes + out->sent, out->size - out->sent);
    if (sent < 0 && !tls_must_wait(sent))
        fill(out, 0, false);
    out->sent += (size_t)MAX(sent, 0);
    return sent > 0;
}

static void run_pump(struct pump *pump)
{
    bool served = false; /* only the handler's last bytes are left */

    for (;;) {
        bool moved = move_in(pump);

        moved |= move_out(pump);
        if (pump->out.ended)
            return;
        if (moved)
            continue;

        bool in_full = is_full(&pump->in);
        bool out_full = is_full(&pump->out);
        struct pollfd watched[] = {
            { pump->wire,
              (short)((in_full || pump->in.ended ? 0 : POLLIN) | (out_full ? POLLOUT : 0)), 0 },
            { served ? -1 : pump->plain, (short)((out_full ? 0 : POLLIN) | (in_full ? POLLOUT : 0)),
              0 },
        };

        if (TEMP_FAILURE_RETRY(poll(watched, 2, served ? GOODBYE_MS : -1)) <= 0 ||
            (watched[0].revents & (POLLERR | POLLHUP)))
            return;
        served |= (watched[1].revents & (POLLERR | POLLHUP)) != 0;
    }
}

static void *serve(void *user)
{
    struct serving *serving = user;

    serving->handler(serving->request, serving->socket, serving->early);
    close_fd(&serving->socket);
    return NULL;
}

static void serve_under_tls(struct serving *serving)
{
    struct MHD_Connection *connection = serving->request->connection;
    g_autofree struct pump *pump = g_new0(struct pump, 1);

    pump->tls =
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_GNUTLS_SESSION)->tls_session;
    pump->wire = request_socket(serving->request);
    if (io_socket_pair(&pump->plain, &serving->socket) < 0)
        return;

    GThread *thread = g_thread_try_new("websocket", serve, serving, NULL);
    if (thread)
        run_pump(pump);
    close_fd(&pump->plain);
    if (thread)
        g_thread_join(thread);
    close_fd(&serving->socket);
}

/* On the connection's own thread, where the library does nothing more until this returns. */
static void on_upgraded(void *handler, struct MHD_Connection *connection, void *request,
                        const char *bytes, size_t size, MHD_socket client,
                        struct MHD_UpgradeResponseHandle *upgrade)
{
    g_autoptr(GBytes) early = g_bytes_new(bytes, size);
    struct serving serving = { request, (upgraded_handler *)handler, early, -1 };

    /* The library turned this off. Without it, the end of a burst waits 40 ms for a delayed ACK. */
    setsockopt(request_socket(request), IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
    if (host.tls_cert_pem)
        serve_under_tls(&serving);
    else
        serving.handler(request, client, early);
    MHD_upgrade_action(upgrade, MHD_UPGRADE_ACTION_CLOSE);
}

bool request_asks_upgrade(const struct request *request)
{
    return request_header(request, "Sec-WebSocket-Key") &&
           g_strcmp0(request_header(request, "Sec-WebSocket-Version"), "13") == 0;
}

static void accept_handshake(struct request *request)
{
    g_autofree char *challenge = g_strconcat(request_header(request, "Sec-WebSocket-Key"),
                                             "258EAFA5-E914-47DA-95CA-C5AB0DC85B11", NULL);
    g_autoptr(GChecksum) sha1 = g_checksum_new(G_CHECKSUM_SHA1);
    guint8 digest[20];
    gsize size = sizeof(digest);

    g_checksum_update(sha1, (const guchar *)challenge, -1);
    g_checksum_get_digest(sha1, digest, &size);

    g_autofree char *accept = g_base64_encode(digest, size);
    respond_header(request, "Upgrade", "websocket");
    respond_header(request, "Sec-WebSocket-Accept", accept);

    /* A client that offers subprotocols needs one back, even if it offered only its token. */
    g_auto(GStrv) offered =
        g_strsplit(request_header(request, "Sec-WebSocket-Protocol") ?: "", ",", -1);
    const char *chosen = NULL;
    for (char **protocol = offered; *protocol; protocol++)
        if (strcmp(g_strstrip(*protocol), "binary") == 0 || !chosen)
            chosen = *protocol;
    if (chosen)
        respond_header(request, "Sec-WebSocket-Protocol", chosen);
}

void respond_upgrade(struct request *request, upgraded_handler *handler)
{
    respond(request, 101, NULL, MHD_create_response_for_upgrade(on_upgraded, (void *)handler));
    accept_handshake(request);
}
