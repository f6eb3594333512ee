#include "sessiond/egress/http/reader.h"

#include <errno.h>
#include <string.h>

enum {
    CONTINUE = 0,
    SKIP_BODY = 1,
    STOP = -1,
};

static struct header *last_header(const struct reader *reader)
{
    return head_at(&reader->head, reader->head.headers->len - 1);
}

static int on_line(http_parser *parser, const char *data, size_t size)
{
    struct reader *reader = parser->data;

    g_string_append_len(reader->head.line, data, (gssize)size);
    return CONTINUE;
}

/* What follows the head is a trailer. Those are dropped: no rule has seen them. */
static int on_name(http_parser *parser, const char *data, size_t size)
{
    struct reader *reader = parser->data;

    if (reader->head_done)
        return CONTINUE;
    if (!reader->in_name) {
        if (reader->head.headers->len == READER_MAX_HEADERS)
            return STOP;
        head_add(&reader->head, "", "");
    }
    reader->in_name = true;
    g_string_append_len(last_header(reader)->name, data, (gssize)size);
    return CONTINUE;
}

static int on_value(http_parser *parser, const char *data, size_t size)
{
    struct reader *reader = parser->data;

    reader->in_name = false;
    if (!reader->head_done)
        g_string_append_len(last_header(reader)->value, data, (gssize)size);
    return CONTINUE;
}

static int on_head(http_parser *parser)
{
    struct reader *reader = parser->data;
    int status = (int)parser->status_code;
    bool sized = parser->flags & F_CONTENTLENGTH;

    reader->head_done = true;
    reader->chunked = parser->flags & F_CHUNKED;
    reader->upgrade = parser->upgrade;
    reader->old_version = parser->http_minor == 0;
    if (reader->kind == READ_REQUEST) {
        reader->head.method = http_method_str(parser->method);
        reader->has_body = parser->method != HTTP_CONNECT &&
                           (reader->chunked || (sized && parser->content_length > 0));
    } else {
        reader->head.status = status;
        reader->has_body = reader->kind == READ_RESPONSE && status >= 200 && status != 204 &&
                           status != 304 && !(sized && parser->content_length == 0);
    }
    reader->open_ended = reader->has_body && !reader->chunked && !sized;
    if (!reader->has_body)
        parser->flags |= F_SKIPBODY;
    reader->keep_alive = http_should_keep_alive(parser);
    if (reader->has_body)
        http_parser_pause(parser, 1);
    return reader->has_body ? CONTINUE : SKIP_BODY;
}

static int on_body(http_parser *parser, const char *data, size_t size)
{
    struct reader *reader = parser->data;

    g_string_append_len(reader->piece, data, (gssize)size);
    return CONTINUE;
}

static int on_end(http_parser *parser)
{
    struct reader *reader = parser->data;

    reader->done = true;
    http_parser_pause(parser, 1);
    return CONTINUE;
}

void reader_init(struct reader *reader, struct stream *stream, enum reader_kind kind)
{
    *reader = (struct reader){ .stream = stream, .kind = kind, .piece = g_string_new(NULL) };
    head_init(&reader->head);
    http_parser_init(&reader->parser, kind == READ_REQUEST ? HTTP_REQUEST : HTTP_RESPONSE);
    reader->parser.data = reader;
}

void reader_clear(struct reader *reader)
{
    head_clear(&reader->head);
    if (reader->piece)
        g_string_free(g_steal_pointer(&reader->piece), TRUE);
}

static int advance(struct reader *reader, int timeout_ms)
{
    static const http_parser_settings settings = {
        .on_url = on_line,
        .on_status = on_line,
        .on_header_field = on_name,
        .on_header_value = on_value,
        .on_headers_complete = on_head,
        .on_body = on_body,
        .on_message_complete = on_end,
    };
    GByteArray *in = reader->stream->in;
    int more = in->len > 0 ? 1 : stream_fill(reader->stream, timeout_ms);

    if (more <= 0 && !reader->started)
        return more == 0 || more == -ECONNRESET ? -ENODATA : more;
    if (more < 0)
        return more;
    reader->started = true;
    http_parser_pause(&reader->parser, 0);

    size_t parsed = http_parser_execute(&reader->parser, &settings, (char *)in->data, in->len);
    enum http_errno error = HTTP_PARSER_ERRNO(&reader->parser);
    if (!more)
        return reader->done ? 0 : -ECONNRESET;
    stream_consume(reader->stream, parsed);
    if (error == HPE_HEADER_OVERFLOW || error == HPE_CB_header_field)
        return -EMSGSIZE;
    return error == HPE_OK || error == HPE_PAUSED ? 0 : -EBADMSG;
}

static bool is_one_line(const GString *text)
{
    return strcspn(text->str, "\r\n") == text->len;
}

static bool is_token(const GString *text)
{
    for (size_t i = 0; i < text->len; i++)
        if (!g_ascii_isgraph(text->str[i]))
            return false;
    return text->len > 0;
}

/* The parser lets through some spellings on which servers disagree. */
static bool is_unambiguous(const struct reader *reader)
{
    const struct head *head = &reader->head;
    const char *coding = head_get(head, "Transfer-Encoding");

    for (guint i = 0; i < head->headers->len; i++) {
        struct header *header = head_at(head, i);

        if (!is_token(header->name) || !is_one_line(header->value))
            return false;
        g_string_truncate(header->value, strlen(g_strchomp(header->value->str)));
    }
    if (coding && (!reader->chunked || g_ascii_strcasecmp(coding, "chunked") != 0 ||
                   head_count(head, "Transfer-Encoding") > 1))
        return false;
    return reader->parser.http_major == 1 && is_one_line(head->line) &&
           head_count(head, "Content-Length") == !!(reader->parser.flags & F_CONTENTLENGTH) &&
           !(reader->kind == READ_REQUEST && strpbrk(head->line->str, "\t\f"));
}

int reader_head(struct reader *reader, int timeout_ms)
{
    while (!reader->head_done) {
        int r = advance(reader, timeout_ms);
        if (r < 0)
            return r;
    }
    return is_unambiguous(reader) ? 0 : -EBADMSG;
}

int reader_body(struct reader *reader)
{
    g_string_truncate(reader->piece, 0);
    while (reader->piece->len == 0 && !reader->done) {
        int r = advance(reader, STREAM_FOREVER);
        if (r < 0)
            return r;
    }
    return reader->piece->len > 0;
}

int body_write(struct stream *stream, const char *data, size_t size, bool chunked)
{
    if (!chunked || size == 0)
        return stream_write(stream, data, size);

    g_autoptr(GString) chunk = g_string_sized_new(size + 32);
    g_string_printf(chunk, "%zx\r\n", size);
    g_string_append(g_string_append_len(chunk, data, (gssize)size), "\r\n");
    return stream_write(stream, chunk->str, chunk->len);
}

int body_end(struct stream *stream, bool chunked)
{
    return chunked ? stream_write(stream, "0\r\n\r\n", 5) : 0;
}
