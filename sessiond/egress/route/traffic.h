/* When bytes that we cannot read last left for each host. A tunnel is reported once, as it opens,
 * so only this knows that an old one is still in use. */
#pragma once

#include "sessiond/egress/route/route.h"

/* Joins the guest and the site until either ends. */
void traffic_relay(const struct route *route, struct transport *guest, struct transport *site);

/* A new list of each "host:port" that was sent something at or after that clock_ms(). */
json_t *traffic_since(int64_t since_ms);
