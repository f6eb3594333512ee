#include "guest-agent/grants/grants.h"

#include "guest-agent/grants/parts.h"

/* The keeper's sign that the sandbox stands. */
static void on_hello(struct call *call, struct message *request, void *user)
{
    call_reply(call, MESSAGE(NULL));
}

void grants_serve(struct channel *channel)
{
    static const struct channel_op ops[] = {
        { "hello", on_hello },
        { "listen", ports_listen },
        { "dial", ports_dial },
        { NULL },
    };

    channel_serve(channel, ops, NULL);
}
