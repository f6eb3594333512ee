#include "sessiond/api/http/listener.h"

#include <glib.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>

#include "sessiond/api/host/host.h"

static int resolve_listen_address(struct addrinfo **found, struct failure *failure)
{
    g_autofree char *url = g_strconcat("http://", host.listen, NULL);
    g_autofree char *name = NULL;
    struct addrinfo hints = { .ai_flags = AI_PASSIVE | AI_NUMERICHOST, .ai_socktype = SOCK_STREAM };
    int port = -1;

    if (g_uri_split_network(url, G_URI_FLAGS_NONE, NULL, &name, &port, NULL) && port >= 0) {
        g_autofree char *service = g_strdup_printf("%d", port);
        const char *address = strcmp(name, "localhost") == 0 ? "127.0.0.1" : name;

        if (getaddrinfo(*address ? address : "0.0.0.0", service, &hints, found) == 0)
            return 0;
    }
    return refuse(failure, 400, "invalid_flag",
                  "--listen: \"%s\" is not an address and port, such as 127.0.0.1:7420 or [::1]:0",
                  host.listen);
}

static int bind_listener(const struct addrinfo *address)
{
    AUTO_CLOSE int fd = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    const int on = 1;
    const int probe_after_s = 30;

    /* Accepted sockets inherit the probes, which end a stream whose reader has vanished. */
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) < 0 ||
        setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &on, sizeof(on)) < 0 ||
        setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &probe_after_s, sizeof(int)) < 0 ||
        setsockopt(fd, IPPROTO_TCP, TCP_KEEPINTVL, &(int){ 5 }, sizeof(int)) < 0 ||
        setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on)) < 0 ||
        bind(fd, address->ai_addr, address->ai_addrlen) < 0 || listen(fd, SOMAXCONN) < 0)
        return -errno;
    return take_fd(&fd);
}

static void set_urls(int fd, const char *name)
{
    struct sockaddr_storage bound;
    socklen_t size = sizeof(bound);
    char service[NI_MAXSERV] = "0";

    if (getsockname(fd, (struct sockaddr *)&bound, &size) == 0)
        getnameinfo((struct sockaddr *)&bound, size, NULL, 0, service, sizeof(service),
                    NI_NUMERICSERV);
    host.port = (int)strtol(service, NULL, 10);
    if (strcmp(name, "0.0.0.0") == 0 || strcmp(name, "::") == 0)
        name = "127.0.0.1";
    host.url = g_uri_join(G_URI_FLAGS_NONE, host.tls_cert_pem ? "https" : "http", NULL, name,
                          host.port, "", NULL, NULL);
    host.public_url = host.public_url ?: host.url;
}

int listener_open(struct failure *failure)
{
    struct addrinfo *address;
    char name[NI_MAXHOST] = "";
    int fd = resolve_listen_address(&address, failure);

    if (fd < 0)
        return fd;
    getnameinfo(address->ai_addr, address->ai_addrlen, name, sizeof(name), NULL, 0, NI_NUMERICHOST);
    if (!g_str_has_prefix(name, "127.") && strcmp(name, "::1") != 0 && !host.tls_cert_pem &&
        !host.plain_http)
        fd = refuse(failure, 400, "invalid_flag",
                    "%s is not loopback, and tokens would cross the network unencrypted: give "
                    "--tls-cert and --tls-key, or --plain-http behind a proxy that ends TLS",
                    name);
    else if ((fd = bind_listener(address)) < 0)
        fail_errno(failure, fd, "cannot listen on %s (choose another with --listen)", host.listen);
    else
        set_urls(fd, name);
    freeaddrinfo(address);
    return fd;
}
