/* Tells protocols apart by their first bytes. */
#pragma once

#include "sessiond/egress/net/stream.h"

enum protocol {
    PROTOCOL_NONE,
    PROTOCOL_TLS,
    PROTOCOL_HTTP,
    PROTOCOL_OTHER,
};

/* Waits for either side's first bytes, and leaves them in its `in`. With a NULL `site`, whatever is
 * not TLS is taken for HTTP. */
enum protocol sniff(struct stream *guest, struct stream *site, int timeout_ms);
