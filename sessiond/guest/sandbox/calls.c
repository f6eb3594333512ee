/* A sandbox shares our kernel, so its streams are descriptors that are passed over the channel. */
#include "sessiond/guest/sandbox/sandbox.h"

uint64_t guest_call(struct guest *guest, const char *op, json_t *arguments, channel_reply *on_reply,
                    void *user)
{
    return channel_call(guest->agent, op, MESSAGE(arguments), on_reply, user);
}

void guest_cancel(struct guest *guest, uint64_t call)
{
    channel_cancel(guest->agent, call);
}

void guest_notify(struct guest *guest, const char *op, json_t *arguments)
{
    channel_notify(guest->agent, op, MESSAGE(arguments));
}

void guest_serve(struct guest *guest, const char *op, channel_handler *on_notice)
{
    channel_serve_op(guest->agent, op, on_notice, NULL);
}

size_t guest_backlog(const struct guest *guest)
{
    return channel_backlog(guest->agent);
}

uint64_t guest_call_with_stream(struct guest *guest, const char *op, json_t *arguments, int socket,
                                channel_reply *on_reply, void *user)
{
    return channel_call(guest->agent, op, MESSAGE(arguments, NULL, { socket }, 1), on_reply, user);
}

void guest_show(struct guest *guest, json_t *arguments, GBytes *browser_state,
                channel_reply *on_reply, void *user)
{
    channel_call(guest->agent, "start",
                 MESSAGE(arguments, browser_state, { take_fd(&guest->feed_writer) }, 1), on_reply,
                 user);
}

int guest_take_feed(struct guest *guest)
{
    return take_fd(&guest->feed_reader);
}

void guest_listen(struct guest *guest, int port, channel_reply *on_reply, void *user)
{
    guest_call(guest, "listen", json_pack("{s:i}", "port", port), on_reply, user);
}

void guest_dial(struct guest *guest, int port, channel_reply *on_reply, void *user)
{
    guest_call(guest, "dial", json_pack("{s:i}", "port", port), on_reply, user);
}
