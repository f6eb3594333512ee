#include "sessiond/api/fleet/routes.h"

#include <string.h>

#include "sessiond/api/fleet/gossip.h"
#include "sessiond/api/fleet/place.h"
#include "sessiond/api/routes.h"
#include "sessiond/api/saved.h"

static const struct route routes[] = {
    { "GET", "/v1/fleet/room", ANYONE, on_peer_room },
    { "GET", "/v1/fleet/launchers", ANYONE, on_peer_launchers },
    { "POST", "/v1/fleet/launchers", ANYONE, on_peer_news },
    { "POST", "/v1/fleet/saved", ROLE_OWNER | ROLE_LAUNCHER, on_peer_saved },
};

const struct route *fleet_route(const struct request *request)
{
    for (size_t i = 0; request->from_peer && i < G_N_ELEMENTS(routes); i++)
        if (strcmp(routes[i].method, request->method) == 0 &&
            strcmp(routes[i].path, request->path) == 0)
            return &routes[i];
    return NULL;
}
