#include "sessiond/egress/proxy/connection.h"

void connection_init(struct connection *connection, struct gateway *gateway, int fd,
                     int loopback_port)
{
    *connection = (struct connection){ loopback_port };
    transport_open(&connection->guest, fd, -1);
    route_init(&connection->route, gateway, fd);
    pool_init(&connection->pool);
}

void connection_clear(struct connection *connection)
{
    pool_clear(&connection->pool);
    route_clear(&connection->route);
    transport_close(&connection->guest);
}
