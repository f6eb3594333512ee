/* Reads one HTTP/1 message from a transport, and leaves what follows it there. */
#pragma once

#include "sessiond/egress/http/body.h"
#include "sessiond/egress/http/head.h"
#include "sessiond/egress/net/transport.h"

enum reader_kind {
    READ_REQUEST,
    READ_RESPONSE,
    READ_BODILESS_RESPONSE, /* to HEAD or CONNECT */
};

enum reader_place {
    IN_DATA,
    AT_CHUNK_SIZE,
    AT_CHUNK_END,
    IN_TRAILER,
};

struct reader {
    /* May be set before the head is read: a response with no head at all is a body, as in HTTP/0.9.
     */
    bool head_is_optional;

    /* With no Transfer-Encoding, and one Content-Length if that is the body's length. */
    struct head head;
    bool has_body, keep_alive, old_version;
    bool open_ended; /* the body has neither a length nor chunks, and ends with its connection */
    GString *piece;  /* what reader_body last read */
    bool done;       /* nothing of the message is left in the transport */

    struct transport *transport;
    enum reader_kind kind;
    enum reader_place place;
    bool chunked;
    guint64 left; /* of the body or the chunk */
    int error;
};

#define AUTO_READER __attribute__((cleanup(reader_clear)))

void reader_init(struct reader *reader, struct transport *transport, enum reader_kind kind);
void reader_clear(struct reader *reader);

/* -ENODATA if the transport ends before the message starts, -EMSGSIZE past the limits, and -EBADMSG
 * for one that is malformed or whose length could be read in two ways. */
int reader_head(struct reader *reader, int timeout_ms);

/* Reads the head of a response, past those of status 1xx other than 101. */
int reader_final_head(struct reader *reader, int timeout_ms);

/* 1 with the next bytes of the body in `piece`, 0 after the last, or a negative errno. Trailers are
 * dropped: no rule has seen them. */
int reader_body(struct reader *reader);

/* Hands the rest of the body to `sink`. 0 if it was whole. */
int reader_pour(struct reader *reader, body_sink *sink, void *user);

/* Sends bytes of a body, as a chunk if `chunked`. No bytes send nothing. */
int body_write(struct transport *transport, const char *data, size_t size, bool chunked);
int body_end(struct transport *transport, bool chunked);
