/* An open WebSocket. Its messages are never held, so the log gets their counts. */
#pragma once

#include "sessiond/egress/route/route.h"

/* Joins the guest and the site until either ends. The counts are reported then, and each minute in
 * which they grew. */
void websocket_relay(const struct route *route, const char *logged_path, struct transport *guest,
                     struct transport *site);

/* For the main thread. Reports every WebSocket as closed, for a session that is ending. */
void websockets_report_all(void);
