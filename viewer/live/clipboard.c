#include "viewer/live/clipboard.h"

#include <string.h>
#include <zlib.h>

enum {
    TEXT = rfbExtendedClipboard_Text,
    CAPS = rfbExtendedClipboard_Caps,
    REQUEST = rfbExtendedClipboard_Request,
    PEEK = rfbExtendedClipboard_Peek,
    NOTIFY = rfbExtendedClipboard_Notify,
    PROVIDE = rfbExtendedClipboard_Provide,
    WORD = sizeof(uint32_t),
    MAX_WIRE_BYTES = 2 * CLIPBOARD_MAX_BYTES + 4096, /* every line end may have doubled */
};

void clipboard_clear(struct clipboard *clipboard)
{
    g_clear_pointer(&clipboard->offered, g_free);
}

static uint32_t word_at(const void *bytes)
{
    uint32_t big;

    memcpy(&big, bytes, sizeof(big));
    return GUINT32_FROM_BE(big);
}

static void prepend_word(GString *bytes, uint32_t word)
{
    uint32_t big = GUINT32_TO_BE(word);

    g_string_prepend_len(bytes, (const char *)&big, sizeof(big));
}

static void hang_up(struct clipboard *clipboard)
{
    if (clipboard->client->sock != RFB_INVALID_SOCKET)
        rfbCloseClient(clipboard->client);
}

/* With `flags`, an extended message, which a negative length marks. */
static void send_message(struct clipboard *clipboard, uint32_t flags, const void *data, size_t size)
{
    g_autoptr(GString) message = g_string_new_len(data, (gssize)size);

    if (flags)
        prepend_word(message, flags);
    prepend_word(message, (uint32_t)(flags ? -message->len : message->len));
    prepend_word(message, rfbServerCutText << 24);
    if (rfbWriteExact(clipboard->client, message->str, (int)message->len) <= 0)
        hang_up(clipboard);
}

void clipboard_announce(struct clipboard *clipboard)
{
    uint32_t limit = GUINT32_TO_BE(CLIPBOARD_MAX_BYTES);

    if (clipboard->announced || !clipboard->client->enableExtendedClipboard)
        return;
    clipboard->announced = true;
    send_message(clipboard, CAPS | REQUEST | PEEK | NOTIFY | PROVIDE | TEXT, &limit, sizeof(limit));
}

/* Extended text has CRLF line ends and a final NUL, and travels compressed after its size. */
static void provide(struct clipboard *clipboard)
{
    g_auto(GStrv) lines = g_regex_split_simple("\r?\n", clipboard->offered, G_REGEX_RAW, 0);
    g_autofree char *text = g_strjoinv("\r\n", lines);
    g_autoptr(GString) plain = g_string_new_len(text, (gssize)strlen(text) + 1);

    prepend_word(plain, (uint32_t)plain->len);

    uLongf size = compressBound(plain->len);
    g_autofree Bytef *packed = g_malloc(size);
    if (compress(packed, &size, (const Bytef *)plain->str, plain->len) == Z_OK)
        send_message(clipboard, PROVIDE | TEXT, packed, size);
}

static void send_latin1(struct clipboard *clipboard)
{
    g_autoptr(GString) latin1 = g_string_new(NULL);

    for (const char *c = clipboard->offered; *c; c = g_utf8_next_char(c))
        g_string_append_c(latin1, g_utf8_get_char(c) <= UINT8_MAX ? (char)g_utf8_get_char(c) : '?');
    send_message(clipboard, 0, latin1->str, latin1->len);
}

void clipboard_offer(struct clipboard *clipboard, char *text)
{
    g_free(clipboard->offered);
    clipboard->offered = text;
    /* A view-only noVNC loses its place in the stream if it is sent text that it did not ask for.
     */
    if (!clipboard->announced)
        send_latin1(clipboard);
    else if (!clipboard->client_flags || (clipboard->client_flags & NOTIFY))
        send_message(clipboard, NOTIFY | TEXT, "", 0);
    else if (clipboard->client_flags & PROVIDE)
        provide(clipboard);
}

static char *from_latin1(const uint8_t *bytes, size_t size)
{
    GString *text = g_string_sized_new(size);

    for (size_t i = 0; i < size; i++)
        g_string_append_unichar(text, bytes[i]);
    return g_string_free(text, FALSE);
}

/* NULL unless it is whole and UTF-8. Text comes first of the formats, so the rest may be cut. */
static char *from_packed(uint8_t *packed, size_t size)
{
    g_autofree char *plain = g_malloc(MAX_WIRE_BYTES);
    z_stream stream = { .next_in = packed,
                        .avail_in = (uInt)size,
                        .next_out = (Bytef *)plain,
                        .avail_out = MAX_WIRE_BYTES };

    if (inflateInit(&stream) != Z_OK)
        return NULL;
    inflate(&stream, Z_SYNC_FLUSH);
    inflateEnd(&stream);
    if (stream.total_out < WORD || word_at(plain) > stream.total_out - WORD)
        return NULL;

    char *text = g_strndup(plain + WORD, word_at(plain)), *end = text;
    for (const char *c = text; *c; c++)
        if (c[0] != '\r' || c[1] != '\n')
            *end++ = *c;
    *end = '\0';
    if (!g_utf8_validate(text, -1, NULL))
        g_clear_pointer(&text, g_free);
    return text;
}

/* False if the message is malformed. */
static bool take_extended(struct clipboard *clipboard, uint8_t *body, size_t size, char **text)
{
    if (size < WORD)
        return false;

    uint32_t flags = word_at(body);
    if (flags & CAPS) {
        clipboard->client_flags = flags;
    } else if (flags & PEEK) {
        send_message(clipboard, NOTIFY | (clipboard->offered ? TEXT : 0), "", 0);
    } else if ((flags & REQUEST) && (flags & TEXT) && clipboard->offered) {
        provide(clipboard);
    } else if ((flags & NOTIFY) && (flags & TEXT)) {
        clipboard->awaited = true;
        send_message(clipboard, REQUEST | TEXT, "", 0);
    } else if (flags & PROVIDE) {
        clipboard->awaited = false;
        return !(flags & TEXT) || (*text = from_packed(body + WORD, size - WORD));
    }
    return true;
}

static bool read_message(struct clipboard *clipboard, char **text)
{
    char header[sz_rfbClientCutTextMsg];

    if (rfbReadExact(clipboard->client, header, sizeof(header)) <= 0)
        return false;

    int64_t length = (int32_t)word_at(header + WORD);
    size_t size = (size_t)ABS(length);
    if (size > MAX_WIRE_BYTES || (length < 0 && !clipboard->announced))
        return false;

    g_autofree uint8_t *body = g_malloc(size + 1);
    if (rfbReadExact(clipboard->client, (char *)body, (int)size) <= 0)
        return false;
    if (length < 0)
        return take_extended(clipboard, body, size, text);
    *text = from_latin1(body, size);
    return true;
}

char *clipboard_receive(struct clipboard *clipboard)
{
    g_autofree char *text = NULL;

    if (read_message(clipboard, &text) && (!text || strlen(text) <= CLIPBOARD_MAX_BYTES))
        return g_steal_pointer(&text);
    hang_up(clipboard);
    return NULL;
}
