#include "sessiond/api/sessions/upload.h"

#include <poll.h>

#include "common/io.h"
#include "sessiond/api/sessions/link.h"

enum {
    CANCEL_WAIT_MS = 5000
};

struct upload {
    int link;
    int sink;
};

static void upload_free(void *user)
{
    struct upload *upload = user;

    if (upload->link >= 0)
        link_report_leaving(upload->link);
    /* Cancel before closing the socket, or the guest would take it for a complete file. */
    if (upload->link >= 0 && upload->sink >= 0 &&
        wire_send(upload->link, MESSAGE(json_pack("{s:i}", "cancel", 1))) == 0)
        poll((struct pollfd[]){ { upload->link, POLLIN, 0 }, { upload->sink, 0, 0 } }, 2,
             CANCEL_WAIT_MS);
    close_fd(&upload->link);
    close_fd(&upload->sink);
    g_free(upload);
}

static void begin(struct request *request)
{
    const char *length = request_header(request, "Content-Length");
    struct upload upload = { -1, -1 };
    struct failure failure;
    int source;
    int r = io_socket_pair(&upload.sink, &source);

    if (r < 0) {
        fail_errno(&failure, r, "cannot start the upload");
        respond_failure(request, &failure);
        return;
    }

    json_t *arguments = link_arguments(request);
    if (length && !request_header(request, "Transfer-Encoding"))
        json_object_set_new(arguments, "size", json_integer(g_ascii_strtoll(length, NULL, 10)));
    upload.link = link_open(request->session, request->route->op,
                            MESSAGE(arguments, NULL, { source }, 1), &failure);
    request->attached = g_memdup2(&upload, sizeof(upload));
    request->release_attached = upload_free;
    if (upload.link < 0)
        respond_failure(request, &failure);
}

static void respond_with_answer(struct request *request)
{
    struct upload *upload = request->attached;
    AUTO_MESSAGE struct message answer = { 0 };
    struct failure failure;

    if (link_await(upload->link, request->session, request_socket(request), &answer, &failure) <
        0) {
        respond_failure(request, &failure);
        return;
    }
    close_fd(&upload->link);
    respond_json(request, 200, g_steal_pointer(&answer.body));
}

static void write_part(struct request *request, const char *data, size_t size)
{
    struct upload *upload = request->attached;

    while (size > 0) {
        struct pollfd watched[] = { { upload->sink, POLLOUT, 0 },
                                    { upload->link, POLLIN, 0 },
                                    { request_socket(request), 0, 0 } };
        ssize_t sent = -1;

        if (TEMP_FAILURE_RETRY(poll(watched, 3, -1)) > 0 && !watched[1].revents &&
            !watched[2].revents)
            sent = send(upload->sink, data, size, MSG_DONTWAIT | MSG_NOSIGNAL);
        if (sent < 0) {
            respond_with_answer(request); /* an early answer is a refusal */
            return;
        }
        data += sent;
        size -= (size_t)sent;
    }
}

const struct body_sink upload_sink = { begin, write_part };

void on_uploaded(struct request *request)
{
    struct upload *upload = request->attached;

    close_fd(&upload->sink);
    respond_with_answer(request);
}
