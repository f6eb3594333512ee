#include "sessiond/egress/site/http1.h"

struct upload {
    struct transport *site;
    gint64 left; /* negative for chunks */
    bool site_failed;
};

int http1_send_head(const struct route *route, const struct request *request,
                    struct transport *site)
{
    bool to_parent = route_speaks_to_parent(route, request->tls);
    g_autoptr(GString) out = g_string_new(request->head->method);
    g_autofree char *target = request_target(request);
    char name[HOST_MAX_TEXT];

    g_string_append_c(out, ' ');
    if (to_parent)
        g_string_append_printf(out, "http://%s", host_format(&route->destination.host, 80, name));
    g_string_append_printf(out, "%s HTTP/1.1\r\n", target);
    if (to_parent && route->gateway->parent->authorization)
        head_add(request->head, "Proxy-Authorization", route->gateway->parent->authorization);
    if (request->unread && head_length(request->head) < 0)
        head_add(request->head, "Transfer-Encoding", "chunked");
    head_append_headers(request->head, out);
    return transport_write(site, out->str, out->len);
}

/* A byte beyond the length would start a request that no rule has seen. */
static int send_piece(const char *data, size_t size, void *user)
{
    struct upload *upload = user;
    bool chunked = upload->left < 0;

    if (!chunked && (gint64)size > upload->left)
        return -EBADMSG;
    upload->left -= chunked ? 0 : (gint64)size;
    upload->site_failed = body_write(upload->site, data, size, chunked) < 0;
    return upload->site_failed ? -EPIPE : 0;
}

int http1_send(const struct route *route, const struct request *request, struct transport *site)
{
    struct upload upload = { site, head_length(request->head) };
    const struct body *unread = request->unread;
    int r = 0;

    if (http1_send_head(route, request, site) < 0)
        return -EPIPE;
    if (unread)
        r = unread->pour(unread->state, send_piece, &upload);
    else if (request->body && request->body->len > 0)
        r = send_piece(request->body->str, request->body->len, &upload);
    if (upload.site_failed)
        return -EPIPE;
    if (r < 0 || upload.left > 0)
        return -ECANCELED;
    return unread && body_end(site, upload.left < 0) < 0 ? -EPIPE : 0;
}
