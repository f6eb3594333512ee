#include "sessiond/egress/site/site.h"

#include "common/fields.h"
#include "sessiond/egress/secrets/echoes.h"
#include "sessiond/egress/site/call.h"

static bool has_secrets(const struct route *route)
{
    return !route->destination.in_guest &&
           secrets_guard(route->gateway->secrets, &route->destination);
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
    route_report(visit->route, g_steal_pointer(visit->event), NULL);
    if (link->http2)
        return call_http2(visit->pool, link, visit->route, visit->request, reply);
    if (visit->http2)
        head_remove(visit->request->head, "Priority"); /* Chromium sends it only in HTTP/2 */
    return call_http1(visit->pool, link, visit->route, visit->request, reply);
}

int site_ask(const struct visit *visit, struct reply *reply, struct failure *failure)
{
    struct route *route = visit->route;
    /* A connection that has sat idle may die under an approved request, which is sent only once. */
    bool approved = get_text(*visit->event, "approval");
    struct need need = { route, visit->request->tls, visit->http2, approved };
    struct link *link = NULL;
    int reused = pool_take(visit->pool, &need, &link, failure);

    if (approved && peer_has_left(route->watched_fd)) {
        if (link)
            pool_return(visit->pool, link, true);
        return approvals_refuse("cancelled", *visit->event, failure);
    }
    if (reused < 0)
        return reused == -ECANCELED ? -EHOSTUNREACH : reused;
    /* Only now has the site proved who it is, and a one-time code is at its newest. */
    if (has_secrets(route))
        fill_secrets(visit);

    int r = send_on(visit, link, reply);
    if (r == -ECANCELED || r == -EPROTONOSUPPORT)
        return r;
    if ((r == -ENODATA && reused) || (r == -EAGAIN && !approved))
        return -ERESTART;
    if (r < 0)
        return explain(route, r, failure);
    if (reply->head.status == STATUS_PROXY_LOGIN && !route->tunnelled)
        return refuse_proxy_login(route, need.tls, failure);
    if (has_secrets(route) &&
        !echoes_scrub(reply, secrets_scrubber(route->gateway->secrets, &route->destination)))
        return refuse(failure, 502, "unreadable_response",
                      "%s answered in an encoding that cannot be searched for the session's "
                      "secrets, so the answer was withheld.",
                      route->destination.host.name);
    return 0;
}
