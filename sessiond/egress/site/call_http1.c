#include <string.h>

#include "sessiond/egress/site/call.h"
#include "sessiond/egress/site/http1.h"

struct http1_call {
    struct pool *pool;
    struct link *link;
    struct reply *reply;
    struct reader reader;
    bool in_step; /* the site has the whole request, and still speaks HTTP */
};

static int pour(void *state, body_sink *sink, void *user)
{
    struct http1_call *call = state;
    int r = reader_pour(&call->reader, sink, user);

    call->reply->ragged = transport_ended_ragged(&call->link->transport);
    return r;
}

static void finish(void *state)
{
    g_autofree struct http1_call *call = state;

    pool_return(call->pool, call->link,
                call->in_step && call->reader.done && call->reader.keep_alive);
    reader_clear(&call->reader);
}

int call_http1(struct pool *pool, struct link *link, const struct route *route,
               const struct request *request, struct reply *reply)
{
    struct http1_call *call = g_memdup2(&(struct http1_call){ pool, link, reply }, sizeof(*call));
    struct reader *reader = &call->reader;

    reply->body = (struct body){ pour, .free = finish, call };
    reader_init(reader, &link->transport,
                strcmp(request->head->method, "HEAD") == 0 ? READ_BODILESS_RESPONSE
                                                           : READ_RESPONSE);
    /* Chromium takes an answer without a head only at a scheme's own port. */
    reader->head_is_optional = route->destination.host.port == (request->tls ? 443 : 80);

    int sent = http1_send(route, request, &link->transport);
    int r = sent == -ECANCELED ? sent : reader_final_head(reader, TRANSPORT_FOREVER);
    if (r < 0)
        return r;
    if (reader->head.status == STATUS_SWITCHING && !request->websocket)
        return -EBADMSG;
    head_move(&reply->head, &reader->head);
    reply->has_body = reader->has_body;
    reply->open_ended = reader->open_ended;
    reply->socket = reply->head.status == STATUS_SWITCHING ? &link->transport : NULL;
    call->in_step = sent == 0 && !reply->socket;
    return 0;
}
