#include "sessiond/egress/http/reader.h"

#include <errno.h>
#include <string.h>

#include "sessiond/egress/http/parse.h"

enum {
    MAX_JUNK = 4, /* bytes that Chromium skips ahead of "HTTP" */
    MAX_CHUNK_LINE = 16 << 10,
    NO_LENGTH = -1,
    BAD_LENGTH = -2,
    TWO_LENGTHS = -3,
};

void reader_init(struct reader *reader, struct transport *transport, enum reader_kind kind)
{
    *reader = (struct reader){ .transport = transport, .kind = kind, .piece = g_string_new(NULL) };
    head_init(&reader->head);
}

void reader_clear(struct reader *reader)
{
    head_clear(&reader->head);
    if (reader->piece)
        g_string_free(g_steal_pointer(&reader->piece), TRUE);
}

/* Drops what may stand ahead of the start line. -EAGAIN while that cannot be told. */
static int skip_to_start(struct reader *reader)
{
    const GByteArray *in = reader->transport->in;
    guint at = 0;

    if (reader->kind == READ_REQUEST) {
        while (at < in->len && (in->data[at] == '\r' || in->data[at] == '\n'))
            at++;
        transport_consume(reader->transport, at);
        return in->len > 0 ? 0 : -EAGAIN;
    }
    for (; at <= MAX_JUNK && at + 4 <= in->len; at++) {
        if (g_ascii_strncasecmp((const char *)in->data + at, "HTTP", 4) == 0) {
            transport_consume(reader->transport, at);
            return 0;
        }
    }
    return at > MAX_JUNK ? -EBADMSG : -EAGAIN;
}

/* The size of the head with its empty line, or 0. No head ends before `from`. */
static size_t find_head_end(const GByteArray *in, size_t from)
{
    for (size_t at = MAX(from, 2); at < in->len; at++)
        if (in->data[at] == '\n' && in->data[at - 1 - (in->data[at - 1] == '\r')] == '\n')
            return at + 1;
    return 0;
}

/* Returns the size of the head at the start of `in`, or 0 for a response that has none. */
static int await_head(struct reader *reader, int timeout_ms)
{
    const GByteArray *in = reader->transport->in;
    size_t size = 0;
    int r;

    while ((r = skip_to_start(reader)) == -EAGAIN) {
        r = transport_fill(reader->transport, timeout_ms);
        if (in->len == 0 && (r == 0 || r == -ECONNRESET))
            return -ENODATA;
        if (r < 0)
            return r;
        if (r == 0)
            return reader->head_is_optional ? 0 : -EBADMSG;
    }
    if (r < 0)
        return reader->head_is_optional ? 0 : r;
    for (size_t searched = 0; !(size = find_head_end(in, searched)) && in->len <= HEAD_MAX_SIZE;) {
        searched = in->len;
        r = transport_fill(reader->transport, timeout_ms);
        /* Over TLS, somebody on the way could cut a head to drop a cookie's attributes. */
        if (r == 0 && reader->kind != READ_REQUEST && !reader->transport->tls)
            return (int)in->len;
        if (r <= 0)
            return r ?: -ECONNRESET;
    }
    return size == 0 || size > HEAD_MAX_SIZE ? -EMSGSIZE : (int)size;
}

/* A length may be repeated, in one header or several. */
static gint64 declared_length(const struct head *head)
{
    g_auto(GStrv) values = head_list(head, "Content-Length");
    guint64 length;

    if (!values[0])
        return NO_LENGTH;
    for (char **each = values; *each; each++)
        if (strcmp(*each, values[0]) != 0)
            return TWO_LENGTHS;
    return g_ascii_string_to_unsigned(values[0], 10, 0, G_MAXINT64, &length, NULL) ? (gint64)length
                                                                                   : BAD_LENGTH;
}

/* Servers differ on a request with any of these, and the guest can send a plain one instead. */
static bool has_one_length(const struct reader *reader, gint64 length)
{
    g_auto(GStrv) codings = head_list(&reader->head, "Transfer-Encoding");

    if (head_has_lookalike(&reader->head, "Content-Length") ||
        head_has_lookalike(&reader->head, "Transfer-Encoding"))
        return false;
    if (head_get(&reader->head, "Transfer-Encoding"))
        return reader->chunked && !codings[1] && !head_get(&reader->head, "Content-Length");
    return length >= 0 || !head_get(&reader->head, "Content-Length");
}

static bool may_have_body(const struct reader *reader)
{
    int status = reader->head.status;

    if (reader->kind == READ_REQUEST)
        return strcmp(reader->head.method, "CONNECT") != 0;
    return reader->kind == READ_RESPONSE && status / 100 != 1 && status != 204 && status != 205 &&
           status != 304;
}

static int read_framing(struct reader *reader)
{
    struct head *head = &reader->head;
    gint64 length = declared_length(head);
    bool is_request = reader->kind == READ_REQUEST;

    reader->chunked = !reader->old_version && head_lists(head, "Transfer-Encoding", "chunked");
    if (is_request ? !has_one_length(reader, length) : length == TWO_LENGTHS && !reader->chunked)
        return -EBADMSG;
    if (reader->chunked)
        length = NO_LENGTH;
    reader->has_body =
        may_have_body(reader) && (reader->chunked || length > 0 || (!is_request && length < 0));
    reader->open_ended = reader->has_body && !reader->chunked && length < 0;
    reader->keep_alive = !reader->open_ended && !head_lists(head, "Connection", "close") &&
                         (!reader->old_version || head_lists(head, "Connection", "keep-alive"));
    reader->done = !reader->has_body;
    reader->place = reader->chunked ? AT_CHUNK_SIZE : IN_DATA;
    reader->left = length >= 0 ? (guint64)length : G_MAXUINT64;
    /* Browsers read no body after a 205, and other clients do. */
    if (head->status == 205) {
        reader->keep_alive &= length == 0;
        length = 0;
    }
    head_remove(head, "Transfer-Encoding");
    head_set_length(head, length);
    return 0;
}

int reader_head(struct reader *reader, int timeout_ms)
{
    int size = await_head(reader, timeout_ms);

    if (size < 0)
        return size;
    if (size == 0) {
        reader->head.status = 200;
        g_string_assign(reader->head.line, "OK");
        return read_framing(reader);
    }

    g_autofree char *text = g_strndup((const char *)reader->transport->in->data, (size_t)size);
    if (strlen(text) < (size_t)size)
        return -EBADMSG;
    transport_consume(reader->transport, (size_t)size);

    int r = reader->kind == READ_REQUEST
                ? parse_request(text, &reader->head, &reader->old_version)
                : parse_response(text, &reader->head, &reader->old_version);
    return r ?: read_framing(reader);
}

int reader_final_head(struct reader *reader, int timeout_ms)
{
    int r;

    while ((r = reader_head(reader, timeout_ms)) == 0 && reader->head.status / 100 == 1 &&
           reader->head.status != STATUS_SWITCHING) {
        reader_clear(reader);
        reader_init(reader, reader->transport, reader->kind);
    }
    return r;
}

static int read_chunk_line(struct reader *reader, const char *data, size_t size)
{
    size -= size > 0 && data[size - 1] == '\r';
    if (reader->place == IN_TRAILER) {
        reader->done = size == 0;
        return 0;
    }
    if (reader->place == AT_CHUNK_END) {
        reader->place = AT_CHUNK_SIZE;
        return size == 0 ? 0 : -EBADMSG;
    }

    g_autofree char *line = g_strndup(data, size);
    line[strcspn(line, ";")] = '\0';
    if (!g_ascii_string_to_unsigned(g_strchomp(line), 16, 0, G_MAXINT64, &reader->left, NULL))
        return -EBADMSG;
    reader->place = reader->left > 0 ? IN_DATA : IN_TRAILER;
    return 0;
}

/* Returns how many bytes it took, which is none if it needs more. */
static size_t take(struct reader *reader, const char *data, size_t size)
{
    if (reader->place != IN_DATA) {
        const char *end = memchr(data, '\n', MIN(size, MAX_CHUNK_LINE));

        if (end)
            reader->error = read_chunk_line(reader, data, (size_t)(end - data));
        else if (size >= MAX_CHUNK_LINE)
            reader->error = -EBADMSG;
        return end ? (size_t)(end - data) + 1 : 0;
    }
    size = (size_t)MIN(size, reader->left);
    g_string_append_len(reader->piece, data, (gssize)size);
    reader->left -= size;
    if (reader->left == 0) {
        reader->place = AT_CHUNK_END;
        reader->done = !reader->chunked;
    }
    return size;
}

int reader_body(struct reader *reader)
{
    const GByteArray *in = reader->transport->in;

    g_string_truncate(reader->piece, 0);
    while (!reader->done && !reader->error) {
        size_t at = 0;

        for (size_t taken = 1; taken > 0 && at < in->len && !reader->done && !reader->error;) {
            taken = take(reader, (const char *)in->data + at, in->len - at);
            at += taken;
        }
        transport_consume(reader->transport, at);
        if (reader->piece->len > 0 || reader->done || reader->error)
            break;

        int r = transport_fill(reader->transport, TRANSPORT_FOREVER);
        reader->done = r == 0 && reader->open_ended;
        if (r <= 0 && !reader->done)
            reader->error = r ?: -ECONNRESET;
    }
    return reader->piece->len > 0 ? 1 : reader->error;
}

int reader_pour(struct reader *reader, body_sink *sink, void *user)
{
    int r;

    while ((r = reader_body(reader)) > 0 &&
           (r = sink(reader->piece->str, reader->piece->len, user)) >= 0)
        continue;
    return r;
}

int body_write(struct transport *transport, const char *data, size_t size, bool chunked)
{
    if (!chunked || size == 0)
        return transport_write(transport, data, size);

    g_autoptr(GString) chunk = g_string_sized_new(size + 32);
    g_string_printf(chunk, "%zx\r\n", size);
    g_string_append(g_string_append_len(chunk, data, (gssize)size), "\r\n");
    return transport_write(transport, chunk->str, chunk->len);
}

int body_end(struct transport *transport, bool chunked)
{
    return chunked ? transport_write(transport, "0\r\n\r\n", 5) : 0;
}
