/* An MCP message, after a line for each of its three headers. A request gets one reply with its
 * own id, a notification gets none, and a tool gets only arguments that a frame can carry. */
#include "common/fields.h"
#include "sessiond/api/mcp/protocol.h"
#include "tests/fuzz/support/input.h"

static json_t *call_tool(void *user, json_t *params)
{
    g_autofree char *text = json_dumps(json_object_get(params, "arguments"), JSON_ENCODE_ANY);
    json_auto_t *carried = json_loads(text ?: "{}", JSON_DECODE_ANY, NULL);

    g_assert(carried);
    return mcp_tool_error("none", "there is no desktop");
}

static void cancel(void *user, const json_t *id)
{
}

static char *read_header(struct input *input)
{
    g_autofree char *text = input_text(input);

    return *text ? g_steal_pointer(&text) : NULL;
}

static void check_reply(const json_t *reply)
{
    g_assert_cmpstr(get_text(reply, "jsonrpc"), ==, "2.0");
    g_assert(!json_object_get(reply, "result") != !json_object_get(reply, "error"));
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct input input = { bytes, size };
    g_autofree char *version = read_header(&input);
    g_autofree char *method = read_header(&input);
    g_autofree char *name = read_header(&input);
    const struct mcp_headers headers = { version, method, name };
    const struct mcp_server server = { size % 2, NULL, name ? &headers : NULL, call_tool, cancel };
    json_auto_t *reply = NULL;
    json_auto_t *message = mcp_parse((const char *)input.at, input.left, &reply);
    const json_t *id = json_object_get(message, "id");
    unsigned status = 400;

    if (message)
        reply = mcp_answer(&server, message, &status);
    g_assert(!reply == (status == 202));
    for (size_t i = 0; i < json_array_size(reply); i++)
        check_reply(json_array_get(reply, i));
    if (json_is_object(reply))
        check_reply(reply);
    if (get_text(message, "method") && (json_is_string(id) || json_is_integer(id)))
        check_same_json(id, json_object_get(reply, "id"));
    return 0;
}
