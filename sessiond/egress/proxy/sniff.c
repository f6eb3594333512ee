#include "sessiond/egress/proxy/sniff.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "sessiond/egress/http/head.h"

enum {
    TLS_FIRST_RECORD = 0x14,
    TLS_HANDSHAKE_RECORD = 0x16,
    TLS_LAST_RECORD = 0x18,
};

static bool starts_like_http(const GByteArray *bytes)
{
    g_autofree char *start =
        g_strndup((const char *)bytes->data, MIN(bytes->len, HEAD_MAX_METHOD + 2));
    size_t method = strspn(start, G_CSET_A_2_Z G_CSET_a_2_z "-");

    return method > 0 && g_str_has_prefix(start + method, " /") &&
           (g_ascii_isupper(*start) || memmem(bytes->data, bytes->len, " HTTP/1.", 8));
}

static bool starts_with(const GByteArray *bytes, size_t offset, const char *start, size_t size)
{
    return bytes->len >= offset + size && memcmp(bytes->data + offset, start, size) == 0;
}

/* In SSH or MySQL the server speaks first. In HTTP/2 it may too, with a SETTINGS frame. */
static bool is_greeting(const GByteArray *bytes)
{
    return bytes->len > 0 && !starts_with(bytes, 3, "\4\0\0\0\0\0", 6);
}

enum protocol sniff(struct transport *guest, struct transport *site, int timeout_ms)
{
    while (guest->in->len == 0) {
        struct pollfd fds[] = { { guest->fd, 0, 0 }, { site ? site->fd : -1, 0, 0 } };
        int r = transport_try_read(guest, &fds[0].events);

        if (r > 0)
            break;
        if (r != -EAGAIN)
            return PROTOCOL_NONE;
        if (site && site->in->len == 0 && (r = transport_try_read(site, &fds[1].events)) <= 0 &&
            r != -EAGAIN)
            return PROTOCOL_NONE;
        if (site && is_greeting(site->in))
            return PROTOCOL_OTHER;
        if (fds[1].events == 0)
            fds[1].fd = -1;
        if (TEMP_FAILURE_RETRY(poll(fds, 2, timeout_ms)) <= 0)
            return PROTOCOL_NONE;
    }
    if (guest->in->data[0] == TLS_HANDSHAKE_RECORD)
        return PROTOCOL_TLS;
    if (starts_with(guest->in, 0, "PRI * HTTP/2.0", 14))
        return PROTOCOL_HTTP2;
    return !site || starts_like_http(guest->in) ? PROTOCOL_HTTP : PROTOCOL_OTHER;
}

/* A record of any type, or a hello in the form of SSL 2, which servers of TLS 1.2 still take. */
static bool starts_like_tls(const guint8 start[static 4])
{
    return (start[0] >= TLS_FIRST_RECORD && start[0] <= TLS_LAST_RECORD && start[1] == 3) ||
           ((start[0] & 0x80) && start[2] == 1 && start[3] == 3);
}

static void look_at(struct opening *opening, char byte)
{
    char *last = opening->last;

    if (opening->size == 0 && g_ascii_isspace(byte))
        return;
    memmove(last, last + 1, 4);
    last[4] = g_ascii_tolower(byte);
    if (++opening->size == 4)
        opening->is_web |= starts_like_tls((const guint8 *)last + 1);
    /* A request's first line has a version or a whole URL, or else cannot name a host. */
    opening->past_first_line |= byte == '\n' || byte == '\0';
    if (!opening->past_first_line)
        opening->is_web |= strcmp(last, "http/") == 0 || strcmp(last + 2, "://") == 0;
}

int sniff_stop_web(GByteArray *bytes, void *user)
{
    struct opening *opening = user;

    for (guint i = 0; i < bytes->len && (!opening->past_first_line || opening->size < 4); i++)
        look_at(opening, (char)bytes->data[i]);
    return opening->is_web ? -EPROTO : 0;
}
