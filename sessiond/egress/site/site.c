#include "sessiond/egress/site/site.h"

#include "common/fields.h"
#include "sessiond/egress/secrets/echoes.h"
#include "sessiond/egress/site/call.h"

enum {
    MAX_TRIES = 8
};

static bool has_secrets(const struct route *route)
{
    return !route->destination.in_guest &&
           secrets_may_echo(route->gateway->secrets, &route->destination);
}

static void fill_secrets(const struct visit *visit)
{
    struct request *request = visit->request;

    secrets_fill(visit->route->gateway->secrets, request, *visit->event);
    if (request->body && request->body->len > 0)
        head_set_length(request->head, (gint64)request->body->len);
    echoes_prepare(request->head);
}

static int explain(const struct route *route, int error, struct failure *failure)
{
    return refuse(failure, 502, "bad_response", "%s %s.", route->destination.host.name,
                  error == -EBADMSG    ? "answered with something that is not HTTP"
                  : error == -EMSGSIZE ? "answered with too many headers"
                  : error == -EAGAIN   ? "turned the request away unread"
                                       : "closed the connection without an answer");
}

/* The browser would take it for a demand of ours, and ask for a password. */
static int refuse_proxy_login(const struct route *route, bool tls, struct failure *failure)
{
    if (route_speaks_to_parent(route, tls))
        return parent_refused(STATUS_PROXY_LOGIN, &route->destination.host, failure);
    return refuse(failure, 502, "bad_response", "%s answered as if it were a proxy.",
                  route->destination.host.name);
}

static int send_on(const struct visit *visit, struct link *link, struct reply *reply)
{
    if (link->http2)
        return call_http2(visit->pool, link, visit->route, visit->request, reply);
    if (visit->http2)
        head_remove(visit->request->head, "Priority"); /* Chromium sends it only in HTTP/2 */
    return call_http1(visit->pool, link, visit->route, visit->request, reply);
}

/* A connection that has sat idle may die under an approved request, which is sent only once. */
static int take_link(const struct visit *visit, bool approved, struct link **link,
                     struct failure *failure)
{
    struct need need = { visit->route, visit->request->tls, visit->http2, approved };
    int r = pool_take(visit->pool, &need, link, failure);

    return r == -ECANCELED ? -EHOSTUNREACH : r;
}

static int await_head(const struct visit *visit, bool approved, struct reply *reply,
                      struct failure *failure)
{
    struct link *link = NULL;
    int reused = take_link(visit, approved, &link, failure);

    if (approved && peer_has_left(visit->route->watched_fd)) {
        if (link)
            pool_return(visit->pool, link, true);
        return approvals_refuse("cancelled", *visit->event, failure);
    }
    if (reused < 0)
        return reused;
    /* Only now has the site proved who it is, and a one-time code is at its newest. */
    if (has_secrets(visit->route))
        fill_secrets(visit);
    route_report(visit->route, g_steal_pointer(visit->event), NULL);

    int r = send_on(visit, link, reply);
    /* A server retires a connection after so many requests, and says which it left untouched. */
    for (int tries = 1; r == -EAGAIN && !visit->request->unread && tries < MAX_TRIES; tries++) {
        reply_clear(reply);
        reply_init(reply);
        if ((reused = take_link(visit, approved, &link, failure)) < 0)
            return reused;
        r = send_on(visit, link, reply);
    }
    if ((r == -ENODATA && reused) || (r == -EAGAIN && visit->request->unread))
        return -ERESTART;
    return r == 0 || r == -ECANCELED || r == -EPROTONOSUPPORT ? r
                                                              : explain(visit->route, r, failure);
}

int site_ask(const struct visit *visit, struct reply *reply, struct failure *failure)
{
    const struct route *route = visit->route;
    int r = await_head(visit, get_text(*visit->event, "approval"), reply, failure);

    if (r < 0)
        return r;
    if (reply->head.status == STATUS_PROXY_LOGIN && !route->tunnelled)
        return refuse_proxy_login(route, visit->request->tls, failure);
    if (has_secrets(route) &&
        !echoes_scrub(reply, secrets_scrubber(route->gateway->secrets, &route->destination)))
        return refuse(failure, 502, "unreadable_response",
                      "%s answered in an encoding that cannot be searched for the session's "
                      "secrets, so the answer was withheld.",
                      route->destination.host.name);
    return 0;
}
