#include "sessiond/egress/route/traffic.h"

#include "common/clock.h"

enum {
    MAX_HOSTS = 10000
};

static GMutex lock;
static json_t *last_sent_ms; /* by host */

static void note_sent(void *host)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);

    last_sent_ms = last_sent_ms ?: json_object();
    if (json_object_size(last_sent_ms) >= MAX_HOSTS && !json_object_get(last_sent_ms, host))
        host = "(more hosts)";
    json_object_set_new(last_sent_ms, host, json_integer(clock_ms()));
}

void traffic_relay(const struct route *route, struct transport *guest, struct transport *site)
{
    char host[HOST_MAX_TEXT];

    host_format(&route->destination.host, 0, host);
    transport_relay(guest, site, route->destination.in_guest ? NULL : note_sent, host);
}

json_t *traffic_since(int64_t since_ms)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    json_t *hosts = json_array();
    const char *host;
    json_t *sent_ms;

    json_object_foreach (last_sent_ms, host, sent_ms)
        if (json_integer_value(sent_ms) >= since_ms)
            json_array_append_new(hosts, json_string(host));
    return hosts;
}
