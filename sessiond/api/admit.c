#include "sessiond/api/admit.h"

#include <netdb.h>
#include <string.h>

#include "common/clock.h"
#include "common/fields.h"
#include "sessiond/api/fleet/gossip.h"
#include "sessiond/api/host/fleet.h"
#include "sessiond/api/host/host.h"
#include "sessiond/api/host/registry.h"
#include "sessiond/api/routes.h"
#include "sessiond/state/ending.h"

enum {
    BAD_TOKENS_A_SECOND = 100
};

static bool listed(char **list, const char *text)
{
    for (; list && *list; list++)
        if (g_ascii_strcasecmp(*list, text) == 0)
            return true;
    return false;
}

static char *host_name_of(const char *url)
{
    char *name = NULL;

    g_uri_split_network(url, G_URI_FLAGS_NONE, NULL, &name, NULL, NULL);
    return name;
}

/* Stops a web page whose own name has been pointed at us. With TLS the certificate does that. */
static int check_host(const struct request *request, struct failure *failure)
{
    g_autofree char *url = g_strconcat("http://", request_header(request, "Host") ?: "", NULL);
    g_autofree char *name = host_name_of(url);
    g_autofree char *public_name = host_name_of(host.public_url);

    if (host.tls_cert_pem ||
        (name && (g_hostname_is_ip_address(name) || listed(host.allowed_hosts, name) ||
                  listed((char *[]){ "localhost", public_name, NULL }, name))))
        return 0;
    return refuse(failure, 403, "wrong_host",
                  "this daemon does not answer to that Host; name it with --public-url or "
                  "--allow-host");
}

const char *admitted_origin(const struct request *request)
{
    const char *origin = request_header(request, "Origin");

    return origin && listed(host.allowed_origins, origin) ? origin : NULL;
}

static int check_origin(const struct request *request, struct failure *failure)
{
    const char *origin = request_header(request, "Origin");
    g_autofree char *own = g_strconcat(host.tls_cert_pem ? "https://" : "http://",
                                       request_header(request, "Host") ?: "", NULL);

    if (!origin || admitted_origin(request) ||
        listed((char *[]){ own, host.public_url, NULL }, origin))
        return 0;
    return refuse(failure, 403, "wrong_origin",
                  "pages of that Origin may not call this daemon; name it with --allow-origin");
}

static int check_peer(struct request *request, struct failure *failure)
{
    const char *proof = fleet_service() ? request_header(request, FLEET_HEADER) : NULL;

    if (proof && !fleet_is_proof(proof))
        return refuse(failure, 403, "wrong_fleet", "the hosts do not have the same --fleet-secret");
    request->from_peer = proof;
    return 0;
}

/* Counts one request of `who` in the present second. */
static bool within_rate(const char *who, int limit)
{
    static GMutex lock;
    static GHashTable *counts;
    static int64_t second;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);

    if (!counts)
        counts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    if (second != clock_ms() / 1000)
        g_hash_table_remove_all(counts);
    second = clock_ms() / 1000;

    int *count = g_hash_table_lookup(counts, who);
    if (!count) {
        count = g_new0(int, 1);
        g_hash_table_insert(counts, g_strdup(who), count);
    }
    return ++*count <= limit;
}

static bool identify(struct request *request)
{
    const char *authorization = request_header(request, "Authorization");
    const char *protocols = request_header(request, "Sec-WebSocket-Protocol");

    if (authorization) {
        g_autofree char *value = g_strdup(authorization);

        return g_ascii_strncasecmp(value, "Bearer ", 7) == 0 &&
               token_identify(g_strstrip(value + 7), &request->caller);
    }

    g_auto(GStrv) offered = g_strsplit(protocols ?: "", ",", 8);
    for (char **protocol = offered; *protocol; protocol++) {
        const char *token = g_strstrip(*protocol);

        if (token_identify(g_str_has_prefix(token, "bearer.") ? token + 7 : token,
                           &request->caller))
            return true;
    }
    return false;
}

static int check_token(struct request *request, struct failure *failure)
{
    const struct caller *caller = &request->caller;
    char address[NI_MAXHOST] = "";

    if (!gossip_has_joined() && (!identify(request) || caller->launcher))
        return refuse(failure, 503, "starting", "this host has yet to hear from its peers");
    if (!caller->role && !identify(request)) {
        getnameinfo(MHD_get_connection_info(request->connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS)
                        ->client_addr,
                    sizeof(struct sockaddr_in6), address, sizeof(address), NULL, 0, NI_NUMERICHOST);
        if (!within_rate(address, BAD_TOKENS_A_SECOND))
            return refuse(failure, 429, "rate_limited", "too many requests without a valid token");
        return refuse(failure, 401, "unauthorized",
                      "send a valid token as \"Authorization: Bearer TOKEN\"");
    }

    g_autofree char *who = caller_key(caller);
    if (!within_rate(who, host.max_rate))
        return refuse(failure, 429, "rate_limited", "a token may send %d requests a second",
                      host.max_rate);
    return 0;
}

static int check_session(const struct request *request, struct failure *failure)
{
    const struct caller *caller = &request->caller;
    json_auto_t *running = registry_find(request->session);
    json_auto_t *ending = running ? NULL : ending_read(host.state_fd, request->session);
    const json_t *known = running ?: ending;

    if (!known || (caller->launcher &&
                   g_strcmp0(get_text(known, "launcher"), get_text(caller->launcher, "id")) != 0))
        return refuse(failure, 404, "unknown_session", "no session has that id");
    /* Only a keeper knows whether a named token was revoked. */
    if (ending && (!(request->route->flags & ROUTE_AFTER_CLOSE) || caller->serial != 0))
        return ending_explain(ending, failure);
    return 0;
}

int admit(struct request *request, struct failure *failure)
{
    const struct caller *caller = &request->caller;
    int r = check_host(request, failure);

    r = r ?: check_origin(request, failure);
    r = r ?: check_peer(request, failure);
    r = r ?: routes_match(request, failure);
    if (r < 0 || request->route->roles == ANYONE)
        return r;
    r = check_token(request, failure);
    if (r < 0)
        return r;

    bool in_session = request->route->flags & ROUTE_IN_SESSION;
    if (in_session && *caller->session && strcmp(caller->session, request->session) != 0)
        return refuse(failure, 403, "forbidden", "this token belongs to another session");
    if (!(request->route->roles & caller->role))
        return refuse(failure, 403, "forbidden", "the %s token may not do this",
                      role_name(caller->role));
    if (in_session && session_id_is_valid(request->session))
        request->elsewhere = fleet_host_of(request->session);
    return in_session && !request->elsewhere ? check_session(request, failure) : 0;
}
