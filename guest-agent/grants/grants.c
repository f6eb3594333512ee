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
        { "hello", on_hello },     { "listen", ports_listen },        { "dial", ports_dial },
        { "exec", exec_run },      { "freeze_exec", runners_freeze }, { "file_get", files_get },
        { "file_put", files_put }, { "diff", copies_diff },           { NULL },
    };

    channel_serve(channel, ops, NULL);
}
