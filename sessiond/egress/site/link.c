#include "sessiond/egress/site/link.h"

#include <sys/socket.h>

#include "sessiond/egress/net/thread.h"
#include "sessiond/egress/site/issuers.h"

int link_dial(struct route *route, bool tls, const char *const *protocols, struct transport *site,
              struct failure *failure)
{
    int r = route_dial(route, tls, site, failure);

    if (r == 0 && tls)
        r = trust_connect(tls_trust(route->gateway->tls), site, &route->destination.host, protocols,
                          &(struct issuer_source){ issuers_fetch, route }, failure);
    if (r < 0)
        transport_close(site);
    return r;
}

struct link *link_new(const struct destination *destination, bool tls)
{
    return g_memdup2(&(struct link){ *destination, tls, TRANSPORT_CLOSED }, sizeof(struct link));
}

static void *run_http2(void *data)
{
    struct link *link = data;

    http2_run(link->http2, LINK_IDLE_MS, NULL, NULL);
    shutdown(link->transport.fd, SHUT_RDWR);
    return NULL;
}

int link_start(struct link *link, const struct route *route, struct transport *site,
               struct failure *failure)
{
    link->transport = transport_take(site);
    if (!route->plain_http2 && !transport_speaks_http2(&link->transport))
        return 0;
    link->http2 = http2_new(&link->transport, HTTP2_CLIENT);
    if (link->http2 && !thread_start(run_http2, link, &link->thread))
        g_clear_pointer(&link->http2, http2_free);
    return link->http2 ? 0 : fail_errno(failure, -ENOMEM, "cannot start HTTP/2");
}

void link_free(struct link *link)
{
    if (link->http2) {
        shutdown(link->transport.fd, SHUT_RDWR);
        pthread_join(link->thread, NULL);
        http2_free(link->http2);
    }
    transport_close(&link->transport);
    g_free(link);
}

bool link_is_alive(struct link *link)
{
    return link->http2 ? http2_is_open(link->http2) : transport_is_idle(&link->transport);
}
