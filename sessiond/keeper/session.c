#include "sessiond/keeper/session.h"

struct session session = { .state_fd = -1 };

uint64_t guest_call(const char *op, struct message request, channel_reply *on_reply, void *user)
{
    return channel_call(guest_channel(session.guest), op, request, on_reply, user);
}

bool session_has_grant(const char *grant)
{
    return has_text(json_object_get(session.spec, "grants"), grant);
}

int session_width(void)
{
    return (int)get_int(json_object_get(session.spec, "screen"), "width");
}

int session_height(void)
{
    return (int)get_int(json_object_get(session.spec, "screen"), "height");
}
