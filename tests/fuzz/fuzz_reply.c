/* Replies from a site that has a secret. The guest gets one well-formed reply without the secret,
 * whatever the framing and the encoding. */
#include "tests/fuzz/support/proxy.h"

static void check_clean(const GString *text)
{
    g_assert(!bytes_hold(text->str, text->len, PROXY_SECRET));
}

/* Joins the fragments of each message, as a browser does. */
static void check_websocket(struct input frames)
{
    g_autoptr(GString) message = g_string_new(NULL);

    while (frames.left > 0) {
        uint8_t first = input_byte(&frames);
        size_t size = input_byte(&frames);
        size_t digits = size == 126 ? 2 : size == 127 ? 8 : 0;

        g_assert(size < 128);
        for (size_t i = 0; i < digits; i++)
            size = (i > 0 ? size << 8 : 0) | input_byte(&frames);

        struct input payload = input_take(&frames, size);
        g_assert(payload.left == size);
        if (first & 0x08) {
            g_assert(size < 126 && !bytes_hold(payload.at, size, PROXY_SECRET));
            continue;
        }
        check_clean(g_string_append_len(message, (const char *)payload.at, (gssize)size));
        if (first & 0x80)
            g_string_truncate(message, 0);
    }
}

static void check_guest(const GString *sent, enum reader_kind kind)
{
    __attribute__((cleanup(transport_close))) struct transport transport = proxy_replay(sent);
    g_autoptr(GString) text = g_string_new(NULL);
    AUTO_READER struct reader reader;
    int r;

    reader_init(&reader, &transport, kind);
    r = reader_head(&reader, 0);
    if (r == -EMSGSIZE) /* our own headers may be the ones too many */
        return;
    g_assert_cmpint(r, ==, 0);
    g_assert(!head_get(&reader.head, "Content-Encoding"));
    check_clean(reader.head.line);
    head_append_headers(&reader.head, text);
    if (reader.head.status == STATUS_SWITCHING) {
        check_websocket((struct input){ transport.in->data, transport.in->len });
    } else {
        while ((r = reader_body(&reader)) > 0)
            g_string_append_len(text, reader.piece->str, (gssize)reader.piece->len);
        g_assert(r == -ECONNRESET || (r == 0 && transport.in->len == 0));
    }
    check_clean(text);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static const char *const requests[] = {
        "GET https://shop.example/ HTTP/1.1\r\n\r\n",
        "GET https://shop.example/ HTTP/1.0\r\n\r\n",
        "GET https://shop.example/ HTTP/1.1\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n",
        "HEAD https://shop.example/ HTTP/1.1\r\n\r\n",
    };
    struct input input = { bytes, size };
    size_t piece = input_byte(&input) ?: SIZE_MAX;
    const char *request = requests[input_byte(&input) % G_N_ELEMENTS(requests)];
    g_autoptr(GArray) sent =
        proxy_run((struct input){ (const uint8_t *)request, strlen(request) }, input, piece);

    check_guest(g_array_index(sent, struct transcript, 0).bytes,
                *request == 'H' ? READ_BODILESS_RESPONSE : READ_RESPONSE);
    return 0;
}
