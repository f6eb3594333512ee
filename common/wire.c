#include "common/wire.h"

#include <endian.h>
#include <string.h>
#include <sys/socket.h>

#include "common/bounds.h"
#include "common/scope.h"

enum {
    COUNT_JSON,
    COUNT_BLOB,
    COUNT_FDS
};

union control {
    struct cmsghdr align;
    char space[CMSG_SPACE(sizeof(int) * WIRE_MAX_FDS)];
};

struct wire_writer {
    uint32_t header[3];
    char *json;
    struct message message;
    struct iovec parts[3];
    size_t size;
};

static void close_fds(struct message *message)
{
    for (size_t i = 0; i < message->fd_count; i++)
        close_fd(&message->fds[i]);
    message->fd_count = 0;
}

void message_clear(struct message *message)
{
    json_decref(message->body);
    g_bytes_unref(message->blob);
    close_fds(message);
    *message = MESSAGE(NULL);
}

struct message message_take(struct message *message)
{
    struct message taken = *message;

    *message = MESSAGE(NULL);
    return taken;
}

int message_take_fd(struct message *message, size_t index)
{
    return index < message->fd_count ? take_fd(&message->fds[index]) : -1;
}

static size_t header_count(const struct wire_reader *reader, size_t index)
{
    uint32_t count;

    memcpy(&count, reader->header + index * sizeof(count), sizeof(count));
    return le32toh(count);
}

static int collect_fds(struct msghdr *received, struct message *message)
{
    int r = received->msg_flags & MSG_CTRUNC ? -EBADMSG : 0;

    for (struct cmsghdr *c = CMSG_FIRSTHDR(received); c; c = CMSG_NXTHDR(received, c)) {
        if (c->cmsg_level != SOL_SOCKET || c->cmsg_type != SCM_RIGHTS)
            continue;
        for (size_t at = 0; CMSG_LEN(at + sizeof(int)) <= c->cmsg_len; at += sizeof(int)) {
            int fd;

            memcpy(&fd, CMSG_DATA(c) + at, sizeof(fd));
            if (message->fd_count < WIRE_MAX_FDS) {
                message->fds[message->fd_count++] = fd;
            } else {
                close(fd);
                r = -EBADMSG;
            }
        }
    }
    return r;
}

/* Fills the part of the frame that begins at `start`. Returns like wire_read. */
static int read_part(struct wire_reader *reader, int fd, void *part, size_t start, size_t size)
{
    while (reader->received < start + size) {
        size_t done = reader->received - start;
        union control control;
        struct iovec rest = { (char *)part + done, size - done };
        struct msghdr received = { .msg_iov = &rest,
                                   .msg_iovlen = 1,
                                   .msg_control = &control,
                                   .msg_controllen = sizeof(control) };
        ssize_t got = recvmsg(fd, &received, MSG_CMSG_CLOEXEC);

        if (got < 0 && errno == EINTR)
            continue;
        if (got < 0)
            return errno == EAGAIN ? 0 : -errno;
        if (got == 0)
            return -EPIPE;
        if (collect_fds(&received, &reader->message) < 0)
            return -EBADMSG;
        reader->received += (size_t)got;
    }
    return 1;
}

int wire_read(struct wire_reader *reader, int fd, struct message *out)
{
    int r = read_part(reader, fd, reader->header, 0, WIRE_HEADER_SIZE);
    if (r <= 0)
        return r;

    size_t json_size = header_count(reader, COUNT_JSON);
    size_t blob_size = header_count(reader, COUNT_BLOB);
    if (json_size > WIRE_MAX_JSON || blob_size > WIRE_MAX_BLOB)
        return -EMSGSIZE;
    if (!reader->json) {
        reader->json = g_malloc(json_size + 1);
        reader->blob = g_malloc(blob_size);
    }
    r = read_part(reader, fd, reader->json, WIRE_HEADER_SIZE, json_size);
    if (r > 0)
        r = read_part(reader, fd, reader->blob, WIRE_HEADER_SIZE + json_size, blob_size);
    if (r <= 0)
        return r;
    if (!bounds_hold(reader->json, json_size, BOUNDS_FRAME_DEPTH))
        return -EMSGSIZE;

    struct message *message = &reader->message;
    message->body = json_loadb(reader->json, json_size, JSON_REJECT_DUPLICATES, NULL);
    if (!json_is_object(message->body) || message->fd_count != header_count(reader, COUNT_FDS))
        return -EBADMSG;
    if (blob_size > 0)
        message->blob = g_bytes_new_take(g_steal_pointer(&reader->blob), blob_size);
    *out = message_take(message);
    wire_reader_clear(reader);
    return 1;
}

void wire_reader_clear(struct wire_reader *reader)
{
    g_free(reader->json);
    g_free(reader->blob);
    message_clear(&reader->message);
    *reader = (struct wire_reader){ 0 };
}

struct wire_writer *wire_writer_new(struct message message)
{
    struct wire_writer *writer = g_new0(struct wire_writer, 1);
    size_t blob_size = 0;
    const void *blob = message.blob ? g_bytes_get_data(message.blob, &blob_size) : NULL;

    writer->message = message;
    writer->json = json_dumps(message.body, JSON_COMPACT);

    size_t json_size = writer->json ? strlen(writer->json) : 0;
    if (json_size == 0 || json_size > WIRE_MAX_JSON || blob_size > WIRE_MAX_BLOB ||
        !bounds_hold(writer->json, json_size, BOUNDS_FRAME_DEPTH)) {
        wire_writer_free(writer);
        return NULL;
    }
    writer->header[COUNT_JSON] = htole32((uint32_t)json_size);
    writer->header[COUNT_BLOB] = htole32((uint32_t)blob_size);
    writer->header[COUNT_FDS] = htole32((uint32_t)message.fd_count);
    writer->parts[0] = (struct iovec){ writer->header, WIRE_HEADER_SIZE };
    writer->parts[1] = (struct iovec){ writer->json, json_size };
    writer->parts[2] = (struct iovec){ (void *)blob, blob_size };
    writer->size = WIRE_HEADER_SIZE + json_size + blob_size;
    return writer;
}

size_t wire_writer_size(const struct wire_writer *writer)
{
    return writer->size;
}

static void attach_fds(struct msghdr *sent, union control *control, const struct message *message)
{
    size_t size = sizeof(int) * message->fd_count;

    sent->msg_control = control;
    sent->msg_controllen = CMSG_SPACE(size);
    control->align = (struct cmsghdr){ CMSG_LEN(size), SOL_SOCKET, SCM_RIGHTS };
    memcpy(control->space + CMSG_LEN(0), message->fds, size);
}

int wire_write(struct wire_writer *writer, int fd)
{
    while (writer->parts[1].iov_len + writer->parts[2].iov_len > 0) {
        union control control = { .space = { 0 } };
        struct msghdr sent = { .msg_iov = writer->parts, .msg_iovlen = 3 };

        if (writer->message.fd_count > 0)
            attach_fds(&sent, &control, &writer->message);

        ssize_t written = sendmsg(fd, &sent, MSG_NOSIGNAL);
        if (written < 0 && errno == EINTR)
            continue;
        if (written < 0)
            return errno == EAGAIN ? 0 : -errno;
        close_fds(&writer->message);
        for (struct iovec *part = writer->parts; written > 0; part++) {
            size_t step = MIN((size_t)written, part->iov_len);

            part->iov_base = (char *)part->iov_base + step;
            part->iov_len -= step;
            written -= (ssize_t)step;
        }
    }
    return 1;
}

void wire_writer_free(struct wire_writer *writer)
{
    if (!writer)
        return;
    g_free(writer->json);
    message_clear(&writer->message);
    g_free(writer);
}

int wire_send(int fd, struct message message)
{
    struct wire_writer *writer = wire_writer_new(message);
    int r = writer ? wire_write(writer, fd) : -EMSGSIZE;

    wire_writer_free(writer);
    return r == 0 ? -EAGAIN : MIN(r, 0);
}

int wire_receive(int fd, struct message *out)
{
    struct wire_reader reader = { 0 };
    int r = wire_read(&reader, fd, out);

    wire_reader_clear(&reader);
    return r == 0 ? -EAGAIN : MIN(r, 0);
}
