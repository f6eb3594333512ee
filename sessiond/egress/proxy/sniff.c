#include "sessiond/egress/proxy/sniff.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "sessiond/egress/http/head.h"

enum {
    TLS_HANDSHAKE_RECORD = 0x16
};

static bool starts_like_http(const GByteArray *bytes)
{
    g_autofree char *start =
        g_strndup((const char *)bytes->data, MIN(bytes->len, HEAD_MAX_METHOD + 2));
    size_t method = strspn(start, "ABCDEFGHIJKLMNOPQRSTUVWXYZ");

    return method > 0 && g_str_has_prefix(start + method, " /");
}

enum protocol sniff(struct stream *guest, struct stream *site, int timeout_ms)
{
    while (guest->in->len == 0) {
        struct pollfd fds[] = { { guest->fd, 0, 0 }, { site ? site->fd : -1, 0, 0 } };
        int r = stream_try_read(guest, &fds[0].events);

        if (r > 0)
            break;
        if (r != -EAGAIN)
            return PROTOCOL_NONE;
        /* In SSH or MySQL the server speaks first. */
        if (site && (site->in->len > 0 || stream_try_read(site, &fds[1].events) != -EAGAIN))
            return site->in->len > 0 ? PROTOCOL_OTHER : PROTOCOL_NONE;
        if (TEMP_FAILURE_RETRY(poll(fds, 2, timeout_ms)) <= 0)
            return PROTOCOL_NONE;
    }
    if (guest->in->data[0] == TLS_HANDSHAKE_RECORD)
        return PROTOCOL_TLS;
    return !site || starts_like_http(guest->in) ? PROTOCOL_HTTP : PROTOCOL_OTHER;
}
