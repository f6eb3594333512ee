/* Tells protocols apart by their first bytes. */
#pragma once

#include "sessiond/egress/net/transport.h"

enum protocol {
    PROTOCOL_NONE,
    PROTOCOL_TLS,
    PROTOCOL_HTTP,
    PROTOCOL_HTTP2, /* without TLS, as gRPC often is */
    PROTOCOL_OTHER,
};

/* Waits for either side's first bytes, and leaves them in its `in`. With a NULL `site`, whatever is
 * neither TLS nor HTTP/2 is taken for HTTP. */
enum protocol sniff(struct transport *guest, struct transport *site, int timeout_ms);

/* The start of what a guest sends in a protocol that was not taken for HTTP or TLS. */
struct opening {
    size_t size;
    char last[6]; /* its latest bytes in lower case, and a NUL */
    bool past_first_line;
    bool is_web;
};

/* A transport_filter whose `user` is a zeroed struct opening. It fails before a web server, however
 * lenient, could take the bytes for a request or a handshake. */
int sniff_stop_web(GByteArray *bytes, void *user);
