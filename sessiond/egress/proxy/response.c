#include "sessiond/egress/proxy/connection.h"

#include <string.h>

#include "sessiond/egress/http/decoder.h"
#include "sessiond/egress/proxy/traffic.h"
#include "sessiond/egress/secrets/frames.h"

struct response {
    struct connection *connection;
    const struct reader *request;
    struct reader reader;
    struct scrubber *scrubber; /* with `decoder`, for a host that has secrets */
    struct decoder *decoder;
    bool chunked, open_ended; /* as we send it */
    bool keep_alive;
};

static int read_head(struct response *response, struct failure *failure)
{
    struct connection *connection = response->connection;
    const struct host *host = &connection->destination.host;
    struct reader *reader = &response->reader;
    bool bodiless = strcmp(response->request->head.method, "HEAD") == 0;
    int r;

    do {
        reader_clear(reader);
        reader_init(reader, &connection->site, bodiless ? READ_BODILESS_RESPONSE : READ_RESPONSE);
        r = reader_head(reader, STREAM_FOREVER);
    } while (r == 0 && reader->head.status < 200 &&
             reader->head.status != HTTP_STATUS_SWITCHING_PROTOCOLS);
    if (r == 0 && reader->head.status < 200 && !response->request->upgrade)
        r = -EBADMSG;
    if (r < 0) {
        failure_set(failure, 502, "bad_response", "%s %s.", host->name,
                    r == -EBADMSG    ? "answered with something that is not HTTP"
                    : r == -EMSGSIZE ? "answered with too many headers"
                                     : "closed the connection without an answer");
        return r;
    }
    if (reader->head.status == HTTP_STATUS_PROXY_AUTHENTICATION_REQUIRED &&
        route_speaks_to_parent(connection, connection->site.tls))
        return parent_refused(reader->head.status, host, failure);
    return 0;
}

static int prepare_scrubbing(struct response *response, struct failure *failure)
{
    struct connection *connection = response->connection;
    struct head *head = &response->reader.head;

    if (!connection->in_guest)
        response->scrubber =
            secrets_scrubber(connection->gateway->secrets, &connection->destination);
    if (!response->scrubber)
        return 0;
    if (response->reader.has_body) {
        if (head_count(head, "Content-Encoding") <= 1)
            response->decoder = decoder_new(head_get(head, "Content-Encoding"));
        if (!response->decoder)
            return refuse(failure, 502, "unreadable_response",
                          "%s answered in an encoding that cannot be searched for the session's "
                          "secrets, so the answer was withheld.",
                          connection->destination.host.name);
        head_remove(head, "Content-Length");
    }
    /* Also from a 304, whose headers replace those of the copy that we sent decoded. */
    head_remove(head, "Content-Encoding");
    head_remove(head, "Accept-Ranges");
    scrubber_clean(response->scrubber, head->line);
    for (guint i = 0; i < head->headers->len; i++) {
        scrubber_clean(response->scrubber, head_at(head, i)->name);
        scrubber_clean(response->scrubber, head_at(head, i)->value);
    }
    return 0;
}

/* Over TLS, only the closing alert tells an open-ended body from a cut one, and many sites send
 * none. Browsers forgive that and other clients do not, so we leave the judgement to the guest. */
static void choose_framing(struct response *response)
{
    const struct reader *request = response->request;
    const struct reader *reply = &response->reader;
    bool unsized = reply->has_body && !head_get(&reply->head, "Content-Length");

    response->open_ended = unsized && (request->old_version ||
                                       (reply->open_ended && response->connection->client.tls));
    response->chunked = unsized && !response->open_ended;
    response->keep_alive =
        request->keep_alive && request->done && !request->old_version && !response->open_ended;
}

static int send_head(struct response *response)
{
    struct head *head = &response->reader.head;
    g_autoptr(GString) out = g_string_new(NULL);

    /* A site must not pass for us. */
    head_remove(head, "Mayfly-Refused");
    head_remove(head, "Mayfly-Failed");
    if (head->status != HTTP_STATUS_SWITCHING_PROTOCOLS) {
        choose_framing(response);
        head_remove(head, "Connection");
        head_remove(head, "Proxy-Connection");
        head_remove(head, "Keep-Alive");
        head_remove(head, "Transfer-Encoding");
        if (response->chunked)
            head_add(head, "Transfer-Encoding", "chunked");
        if (!response->keep_alive)
            head_add(head, "Connection", "close");
    }
    g_string_printf(out, "HTTP/1.1 %d %s\r\n", head->status, head->line->str);
    head_append_headers(head, out);
    return stream_write(&response->connection->client, out->str, out->len);
}

static int send_clean(struct response *response, const char *data, size_t size, bool last)
{
    g_autoptr(GString) clean = g_string_sized_new(size);

    scrubber_feed(response->scrubber, data, size, last, clean);
    return body_write(&response->connection->client, clean->str, clean->len, response->chunked);
}

static int on_decoded(const char *data, size_t size, void *response)
{
    return send_clean(response, data, size, false);
}

static int send_body(struct response *response)
{
    struct stream *client = &response->connection->client;
    const GString *piece = response->reader.piece;
    int r;

    while ((r = reader_body(&response->reader)) > 0) {
        r = response->decoder
                ? decoder_feed(response->decoder, piece->str, piece->len, on_decoded, response)
                : body_write(client, piece->str, piece->len, response->chunked);
        if (r < 0)
            return r;
    }
    if (r == 0 && response->decoder)
        r = send_clean(response, "", 0, true);
    return r ?: body_end(client, response->chunked);
}

static int scrub_frames(GByteArray *bytes, void *frames)
{
    return frames_scrub(frames, bytes);
}

static void relay_websocket(struct response *response)
{
    struct stream *site = &response->connection->site;
    struct frames frames;

    frames_init(&frames, response->scrubber);
    site->filter = response->scrubber ? scrub_frames : NULL;
    site->filter_user = &frames;
    traffic_relay(response->connection);
    stream_close(site);
    frames_clear(&frames);
}

static int forward(struct response *response, struct failure *failure)
{
    struct connection *connection = response->connection;
    int r = read_head(response, failure) ?: prepare_scrubbing(response, failure);

    if (r < 0)
        return r;
    if (send_head(response) < 0)
        return 0;
    if (response->reader.head.status == HTTP_STATUS_SWITCHING_PROTOCOLS) {
        relay_websocket(response);
        return 0;
    }
    if (send_body(response) < 0) {
        if (response->open_ended)
            stream_abort(&connection->client);
        return 0;
    }
    if (response->open_ended)
        stream_end_like(&connection->client, &connection->site);
    if (!response->reader.keep_alive)
        stream_close(&connection->site);
    return response->keep_alive;
}

int response_forward(struct connection *connection, const struct reader *request,
                     struct failure *failure)
{
    struct response response = { connection, request };
    int r = forward(&response, failure);

    reader_clear(&response.reader);
    scrubber_free(response.scrubber);
    decoder_free(response.decoder);
    return r;
}
