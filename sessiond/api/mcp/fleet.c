#include "sessiond/api/mcp/fleet.h"

#include "common/fields.h"
#include "sessiond/api/fleet/ask.h"
#include "sessiond/api/fleet/place.h"
#include "sessiond/api/fleet/relay.h"
#include "sessiond/api/host/fleet.h"
#include "sessiond/api/mcp/protocol.h"

enum {
    PATIENCE_MS = 10000
};

bool mcp_fleet_relay(struct request *request, const json_t *message)
{
    const json_t *arguments = json_object_get(json_object_get(message, "params"), "arguments");
    const char *id =
        *request->caller.session ? request->caller.session : get_text(arguments, "desktop") ?: "";

    request->elsewhere = session_id_is_valid(id) ? fleet_host_of(id) : NULL;
    if (request->elsewhere)
        on_relay(request);
    return request->elsewhere;
}

static bool found_no_room(const json_t *result)
{
    return g_strcmp0(get_text(json_object_get(result, "_meta"), MCP_ERROR_KEY), "no_room") == 0;
}

static bool reply_found_no_room(const json_t *reply)
{
    return found_no_room(json_object_get(reply, "result"));
}

json_t *mcp_fleet_retry(const struct request *request, const json_t *message, json_t *result)
{
    const struct question question = { "POST", request->path, NULL, message, request };
    const char *tool = get_text(json_object_get(message, "params"), "name");
    json_auto_t *reply = NULL;
    struct failure failure;

    if (g_strcmp0(tool, "open_desktop") != 0 || !found_no_room(result) ||
        place_ask_with_room(&question, NULL, reply_found_no_room, &reply, &failure) < 0 ||
        !json_object_get(reply, "result"))
        return result;
    json_decref(result);
    return json_incref(json_object_get(reply, "result"));
}

void mcp_fleet_spread(const struct request *request, const json_t *message)
{
    if (fleet_service() && !request->from_peer && !*request->caller.session)
        json_decref(ask_all(
            &(struct question){ "POST", request->path, NULL, message, request, PATIENCE_MS }));
}
