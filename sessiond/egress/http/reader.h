/* Reads one HTTP/1 message from a stream, and leaves what follows it there. */
#pragma once

#include <http_parser.h>

#include "sessiond/egress/http/head.h"
#include "sessiond/egress/net/stream.h"

enum {
    READER_MAX_HEAD = 80 << 10, /* http_parser's own limit */
    READER_MAX_HEADERS = 256,
};

enum reader_kind {
    READ_REQUEST,
    READ_RESPONSE,
    READ_BODILESS_RESPONSE, /* to HEAD or CONNECT */
};

struct reader {
    struct head head;
    /* Set with the head. */
    bool has_body, chunked, keep_alive, upgrade, old_version;
    bool open_ended; /* the body has neither a length nor chunks, and ends with its connection */
    GString *piece;  /* what reader_body last read */
    bool done;       /* nothing of the message is left in the stream */

    struct stream *stream;
    http_parser parser;
    enum reader_kind kind;
    bool started, in_name, head_done;
};

#define AUTO_READER __attribute__((cleanup(reader_clear)))

void reader_init(struct reader *reader, struct stream *stream, enum reader_kind kind);
void reader_clear(struct reader *reader);

/* -ENODATA if the stream ends before the message starts, -EMSGSIZE past the limits, and -EBADMSG
 * for one that is malformed or whose length could be read in two ways. */
int reader_head(struct reader *reader, int timeout_ms);

/* 1 with the next bytes of the body in `piece`, 0 after the last, or a negative errno. */
int reader_body(struct reader *reader);

/* Sends bytes of a body, as a chunk if `chunked`. No bytes send nothing. */
int body_write(struct stream *stream, const char *data, size_t size, bool chunked);
int body_end(struct stream *stream, bool chunked);
