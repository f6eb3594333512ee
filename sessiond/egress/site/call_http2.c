#include <string.h>

#include "sessiond/egress/http2/pseudo.h"
#include "sessiond/egress/http2/streams.h"
#include "sessiond/egress/net/thread.h"
#include "sessiond/egress/site/call.h"

struct http2_call {
    struct pool *pool;
    struct link *link;
    struct reply *reply;
    struct http2_stream *stream;
    bool refused;

    /* The request's body, while a thread sends it: the site may answer before its end. */
    const struct body *upload;
    pthread_t uploader;
};

static int pour(void *state, body_sink *sink, void *user)
{
    const struct http2_call *call = state;

    return http2_pour(call->stream, sink, user, &call->reply->trailers);
}

static void finish(void *state)
{
    g_autofree struct http2_call *call = state;

    if (call->upload) {
        http2_reset(call->stream, NGHTTP2_CANCEL);
        call->upload->stop(call->upload->state);
        pthread_join(call->uploader, NULL);
    }
    if (call->stream)
        http2_release(call->stream);
    pool_return(call->pool, call->link, !call->refused);
}

static int send_piece(const char *data, size_t size, void *stream)
{
    return http2_write(stream, data, size);
}

static void *run_upload(void *data)
{
    const struct http2_call *call = data;

    if (call->upload->pour(call->upload->state, send_piece, call->stream) == 0)
        http2_end(call->stream, NULL);
    else
        http2_reset(call->stream, NGHTTP2_CANCEL);
    return NULL;
}

static int send_request(struct http2_call *call, const struct request *request, int watched_fd)
{
    g_autofree char *target = request_target(request);
    g_autoptr(GArray) fields = pseudo_fields_of_request(request->head, request->tls, target);
    bool buffered = request->body && request->body->len > 0;

    call->stream =
        http2_request(call->link->http2, fields, buffered || request->unread, watched_fd);
    if (!call->stream)
        return -EAGAIN;
    if (buffered && http2_write(call->stream, request->body->str, request->body->len) == 0)
        http2_end(call->stream, NULL);
    call->upload = request->unread;
    if (call->upload && !thread_start(run_upload, call, &call->uploader)) {
        call->upload = NULL;
        return -ENOMEM;
    }
    return 0;
}

int call_http2(struct pool *pool, struct link *link, const struct route *route,
               const struct request *request, struct reply *reply)
{
    struct http2_call *call = g_memdup2(&(struct http2_call){ pool, link, reply }, sizeof(*call));

    reply->body = (struct body){ pour, .free = finish, call };

    int r = send_request(call, request, route->watched_fd)
                ?: http2_read_head(call->stream, &reply->head, &reply->has_body);
    call->refused = r == -EAGAIN;
    reply->has_body &= strcmp(request->head->method, "HEAD") != 0;
    return r;
}
