/* The frame that all of our programs exchange over Unix stream sockets: three little-endian
 * 32-bit counts (JSON bytes, blob bytes, descriptors), a JSON object, and a blob. Descriptors
 * travel with the first byte. Every peer is treated as untrusted, and the JSON must also keep
 * within common/bounds.h. */
#pragma once

#include <glib.h>
#include <jansson.h>
#include <stdint.h>

enum {
    WIRE_HEADER_SIZE = 12,
    WIRE_MAX_JSON = 32 << 20,
    WIRE_MAX_BLOB = 64 << 20,
    WIRE_MAX_FDS = 4,
};

/* Owns all that it holds. Any part may be absent. */
struct message {
    json_t *body;
    GBytes *blob;
    int fds[WIRE_MAX_FDS];
    size_t fd_count;
};

/* MESSAGE(json), MESSAGE(json, blob), MESSAGE(json, NULL, { fd }, 1) */
#define MESSAGE(...) ((struct message){ __VA_ARGS__ })
#define AUTO_MESSAGE __attribute__((cleanup(message_clear)))

void message_clear(struct message *message);
/* Moves the whole message out, to send it on. */
struct message message_take(struct message *message);
/* Moves one descriptor out; -1 if the peer sent none there. */
int message_take_fd(struct message *message, size_t index);

/* A frame that is partly read. Starts zeroed. */
struct wire_reader {
    uint8_t header[WIRE_HEADER_SIZE];
    size_t received;
    char *json;
    uint8_t *blob;
    struct message message;
};

/* 1 with a whole frame in `out`; 0 if a non-blocking `fd` has no more yet; -EPIPE at the end of
 * the stream; -EMSGSIZE or -EBADMSG for a frame that breaks the format. */
int wire_read(struct wire_reader *reader, int fd, struct message *out);
void wire_reader_clear(struct wire_reader *reader);

/* A frame that is partly sent. */
struct wire_writer;

/* Consumes `message`. NULL if it is past the limits. */
struct wire_writer *wire_writer_new(struct message message);
size_t wire_writer_size(const struct wire_writer *writer);
/* 1 once all is sent; 0 if a non-blocking `fd` is full; or a negative errno. */
int wire_write(struct wire_writer *writer, int fd);
void wire_writer_free(struct wire_writer *writer);

/* For blocking sockets. Both return 0 or a negative errno; wire_send consumes `message`. */
int wire_send(int fd, struct message message);
int wire_receive(int fd, struct message *out);
