/* Frames from a guest. Each call of ours gets one answer, each of its own is cancelled at the end,
 * the channel closes once, and no descriptor stays behind. */
#include "common/channel.h"
#include "common/fields.h"
#include "common/io.h"
#include "tests/fuzz/support/frames.h"

enum {
    OUR_CALLS = 3
};

struct tally {
    struct channel *channel;
    GPtrArray *held;
    int answers[OUR_CALLS], closes;
};

static void on_echo(struct call *call, struct message *request, void *user)
{
    g_assert(json_is_object(request->body));
    call_reply(call, message_take(request));
}

static void on_cancel(void *call)
{
    g_assert(call_is_cancelled(call));
}

static void on_hold(struct call *call, struct message *request, void *user)
{
    g_ptr_array_add(((struct tally *)user)->held, call);
    call_on_cancel(call, on_cancel, call);
}

static void on_relay(struct call *call, struct message *request, void *user)
{
    channel_call(((struct tally *)user)->channel, "relayed", message_take(request), call_relay,
                 call);
}

static void on_close(void *user)
{
    struct tally *tally = user;

    tally->closes++;
    channel_free(g_steal_pointer(&tally->channel));
}

static void on_quit(struct call *call, struct message *request, void *user)
{
    on_close(user);
    call_reply(call, MESSAGE(NULL));
}

static void on_answer(struct message *reply, const struct failure *failure, void *count)
{
    json_auto_t *error = failure ? failure_json(failure) : NULL;

    g_assert(failure ? error && failure->status >= 400 && failure->status < 600
                     : json_is_object(reply->body));
    ++*(int *)count;
}

static void play(struct input input)
{
    static const struct channel_op ops[] = {
        { "echo", on_echo }, { "hold", on_hold }, { "relay", on_relay }, { "quit", on_quit }, { 0 },
    };
    g_autoptr(GPtrArray) held = g_ptr_array_new();
    struct tally tally = { .held = held };
    AUTO_CLOSE int guest = -1;
    int ours = -1;

    g_assert(io_socket_pair(&ours, &guest) == 0);
    tally.channel = channel_new(ours, on_close, &tally);
    channel_serve(tally.channel, ops, &tally);
    for (int i = 0; i < OUR_CALLS; i++)
        channel_call(tally.channel, "ask", MESSAGE(NULL), on_answer, &tally.answers[i]);
    frames_play(guest, input, &(int){ STDERR_FILENO }, 1);
    g_assert(tally.closes == 1);
    for (int i = 0; i < OUR_CALLS; i++)
        g_assert(tally.answers[i] == 1);
    for (guint i = 0; i < held->len; i++) {
        g_assert(!held->pdata[i] || call_is_cancelled(held->pdata[i]));
        call_reply(held->pdata[i], MESSAGE(NULL));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    g_main_context_default(); /* it keeps a descriptor */

    int before = count_descriptors();
    play((struct input){ bytes, size });
    g_assert_cmpint(count_descriptors(), ==, before);
    return 0;
}
