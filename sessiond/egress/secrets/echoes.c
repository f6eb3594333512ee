#include "sessiond/egress/secrets/echoes.h"

#include "sessiond/egress/http/decoder.h"
#include "sessiond/egress/secrets/frames.h"

struct echoes {
    struct reply *reply;
    struct body raw;
    struct scrubber *scrubber;
    struct decoder *decoder;
    struct frames frames;
    body_sink *sink;
    void *user;
};

void echoes_prepare(struct head *request)
{
    head_remove(request, "Range");
    head_remove(request, "Request-Range");
    head_remove(request, "If-Range");
    head_remove(request, "Sec-WebSocket-Extensions");
    if (head_get(request, "Available-Dictionary")) {
        head_remove(request, "Available-Dictionary");
        head_set(request, "Accept-Encoding", "gzip, deflate, br, zstd");
    }
}

static void clean_head(const struct scrubber *scrubber, struct head *head)
{
    scrubber_clean(scrubber, head->line);
    for (guint i = 0; i < head->headers->len; i++) {
        scrubber_clean(scrubber, head_at(head, i)->name);
        scrubber_clean(scrubber, head_at(head, i)->value);
    }
}

static int pass_on(struct echoes *echoes, const char *data, size_t size, bool last)
{
    g_autoptr(GString) clean = g_string_sized_new(size);

    scrubber_feed(echoes->scrubber, data, size, last, clean);
    return echoes->sink(clean->str, clean->len, echoes->user);
}

static int on_decoded(const char *data, size_t size, void *echoes)
{
    return pass_on(echoes, data, size, false);
}

static int on_raw(const char *data, size_t size, void *user)
{
    struct echoes *echoes = user;

    return decoder_feed(echoes->decoder, data, size, on_decoded, echoes);
}

static int pour(void *state, body_sink *sink, void *user)
{
    struct echoes *echoes = state;

    echoes->sink = sink;
    echoes->user = user;

    int r = echoes->raw.pour(echoes->raw.state, on_raw, echoes);
    clean_head(echoes->scrubber, &echoes->reply->trailers);
    return r ?: pass_on(echoes, "", 0, true);
}

static void free_echoes(void *state)
{
    g_autofree struct echoes *echoes = state;

    echoes->raw.free(echoes->raw.state);
    frames_clear(&echoes->frames);
    decoder_free(echoes->decoder);
    scrubber_free(echoes->scrubber);
}

static int scrub_frames(GByteArray *bytes, void *frames)
{
    return frames_scrub(frames, bytes);
}

bool echoes_scrub(struct reply *reply, struct scrubber *scrubber)
{
    struct echoes *echoes =
        g_memdup2(&(struct echoes){ reply, reply->body, scrubber }, sizeof(*echoes));
    struct head *head = &reply->head;

    frames_init(&echoes->frames, scrubber);
    reply->body = (struct body){ pour, .free = free_echoes, echoes };
    if (reply->socket) {
        reply->socket->filter = scrub_frames;
        reply->socket->filter_user = &echoes->frames;
    }
    if (reply->has_body) {
        if (head_count(head, "Content-Encoding") <= 1)
            echoes->decoder = decoder_new(head_get(head, "Content-Encoding"));
        if (!echoes->decoder)
            return false;
        head_remove(head, "Content-Length");
    }
    /* A 304 loses these too: its headers replace those of the decoded copy in the cache. */
    head_remove(head, "Content-Encoding");
    head_remove(head, "Accept-Ranges");
    clean_head(scrubber, head);
    return true;
}
