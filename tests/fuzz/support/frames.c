#include "tests/fuzz/support/frames.h"

#include <glib-unix.h>
#include <sys/socket.h>

#include "common/wire.h"

static void collect(int socket, struct wire_reader *reader)
{
    struct message answer;
    int r;

    while (g_main_context_iteration(NULL, FALSE))
        continue;
    while ((r = wire_read(reader, socket, &answer)) > 0) {
        message_clear(&answer);
    }
    g_assert(r == 0 || r == -EPIPE || r == -ECONNRESET);
}

static void send_with(int socket, const void *data, size_t size, int fd)
{
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(fd))] = { 0 };
    struct msghdr message = { .msg_iov = &(struct iovec){ (void *)data, size }, .msg_iovlen = 1 };

    if (fd >= 0) {
        message.msg_control = control;
        message.msg_controllen = sizeof(control);
        *CMSG_FIRSTHDR(&message) = (struct cmsghdr){ CMSG_LEN(sizeof(fd)), SOL_SOCKET, SCM_RIGHTS };
        memcpy(control + CMSG_LEN(0), &fd, sizeof(fd));
    }
    (void)sendmsg(socket, &message, MSG_NOSIGNAL);
}

static void send_frame(int socket, struct input line, int fd)
{
    uint32_t blob_size = 4 * (uint8_t)(input_byte(&line) - ' ');
    uint32_t header[] = { GUINT32_TO_LE(line.left), GUINT32_TO_LE(blob_size),
                          GUINT32_TO_LE(fd >= 0) };
    g_autoptr(GString) frame = g_string_new_len((const char *)header, sizeof(header));

    g_string_append_len(frame, (const char *)line.at, (gssize)line.left);
    while (blob_size-- > 0)
        g_string_append_c(frame, (char)blob_size);
    send_with(socket, frame->str, frame->len, fd);
}

void frames_play(int socket, struct input input, const int *fds, size_t fd_count)
{
    struct wire_reader reader = { 0 };
    bool raw = false;

    g_unix_set_fd_nonblocking(socket, TRUE, NULL);
    while (input.left > 0) {
        raw = raw || (*input.at == '!' && input_byte(&input));

        size_t choice = (uint8_t)(input_byte(&input) - '0') % (fd_count + 1);
        int fd = choice > 0 ? fds[choice - 1] : -1;
        struct input line = input_line(&input);
        if (raw)
            send_with(socket, line.at, line.left, fd);
        else
            send_frame(socket, line, fd);
        collect(socket, &reader);
    }
    shutdown(socket, SHUT_WR);
    collect(socket, &reader);
    wire_reader_clear(&reader);
}
