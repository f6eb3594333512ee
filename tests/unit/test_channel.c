#include "tests/unit/unit.h"

#include <string.h>

#include "common/channel.h"
#include "common/fields.h"
#include "common/io.h"

struct outcome {
    int answers;
    struct message reply;
    struct failure failure;
};

static void keep_outcome(struct message *reply, const struct failure *failure, void *user)
{
    struct outcome *outcome = user;

    outcome->answers++;
    outcome->reply = message_take(reply);
    if (failure)
        outcome->failure = *failure;
}

static void on_echo(struct call *call, struct message *request, void *user)
{
    call_reply(call, message_take(request));
}

static void stop_waiting(void *user)
{
    call_refuse(user, 409, "cancelled", "stopped");
}

static void on_wait(struct call *call, struct message *request, void *user)
{
    call_on_cancel(call, stop_waiting, call);
}

static void connect_pair(struct channel **client, struct channel **server)
{
    static const struct channel_op ops[] = { { "echo", on_echo }, { "wait", on_wait }, { 0 } };
    int one, other;

    assert_int_equal(io_socket_pair(&one, &other), 0);
    *client = channel_new(one, NULL, NULL);
    *server = channel_new(other, NULL, NULL);
    channel_serve(*server, ops, NULL);
}

static void await(const struct outcome *outcome)
{
    while (outcome->answers == 0)
        g_main_context_iteration(NULL, TRUE);
}

static void a_large_blob_and_a_descriptor_arrive_whole(void **state)
{
    struct channel *client, *server;
    struct outcome outcome = { 0 };
    g_autoptr(GBytes) blob = g_bytes_new_take(g_strnfill(5 << 20, 'x'), 5 << 20);
    int ends[2];
    char byte;

    connect_pair(&client, &server);
    assert_int_equal(pipe(ends), 0);
    channel_call(client, "echo",
                 MESSAGE(json_pack("{s:i}", "n", 7), g_bytes_ref(blob), { ends[1] }, 1),
                 keep_outcome, &outcome);
    await(&outcome);
    assert_int_equal(get_int(outcome.reply.body, "n"), 7);
    assert_true(g_bytes_equal(outcome.reply.blob, blob));
    assert_int_equal(write(outcome.reply.fds[0], "!", 1), 1);
    assert_int_equal(read(ends[0], &byte, 1), 1);
    message_clear(&outcome.reply);
    assert_int_equal(read(ends[0], &byte, 1), 0);
    channel_free(client);
    channel_free(server);
}

static void a_cancelled_call_is_still_answered(void **state)
{
    struct channel *client, *server;
    struct outcome outcome = { 0 };

    connect_pair(&client, &server);
    channel_cancel(client, channel_call(client, "wait", MESSAGE(NULL), keep_outcome, &outcome));
    await(&outcome);
    assert_int_equal(outcome.failure.status, 409);
    channel_free(client);
    channel_free(server);
    assert_int_equal(outcome.answers, 1);
}

static void calls_fail_once_the_peer_is_gone(void **state)
{
    struct channel *client, *server;

    connect_pair(&client, &server);
    channel_free(server);
    for (int i = 0; i < 2; i++) {
        struct outcome outcome = { 0 };

        channel_call(client, "wait", MESSAGE(NULL), keep_outcome, &outcome);
        await(&outcome);
        assert_string_equal(outcome.failure.code, "gone");
    }
    channel_free(client);
}

static int receive_raw(uint32_t json_size, uint32_t blob_size, uint32_t fds, const char *json)
{
    AUTO_CLOSE int sender = -1;
    AUTO_CLOSE int receiver = -1;
    AUTO_MESSAGE struct message message = { 0 };
    uint32_t header[] = { htole32(json_size), htole32(blob_size), htole32(fds) };

    assert_int_equal(io_socket_pair(&sender, &receiver), 0);
    assert_int_equal(io_write_all(sender, header, sizeof(header)), 0);
    assert_int_equal(io_write_all(sender, json, strlen(json)), 0);
    close_fd(&sender);
    return wire_receive(receiver, &message);
}

static void malformed_frames_are_refused(void **state)
{
    assert_int_equal(receive_raw(2, 0, 0, "{}"), 0);
    assert_int_equal(receive_raw(WIRE_MAX_JSON + 1, 0, 0, "{}"), -EMSGSIZE);
    assert_int_equal(receive_raw(2, WIRE_MAX_BLOB + 1, 0, "{}"), -EMSGSIZE);
    assert_int_equal(receive_raw(2, 0, 1, "{}"), -EBADMSG);
    assert_int_equal(receive_raw(2, 0, 0, "[]"), -EBADMSG);
    assert_int_equal(receive_raw(14, 0, 0, "{\"a\":\"\\u0000\"}"), -EBADMSG);
    assert_int_equal(receive_raw(2, 9, 0, "{}"), -EPIPE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_large_blob_and_a_descriptor_arrive_whole),
        cmocka_unit_test(a_cancelled_call_is_still_answered),
        cmocka_unit_test(calls_fail_once_the_peer_is_gone),
        cmocka_unit_test(malformed_frames_are_refused),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
