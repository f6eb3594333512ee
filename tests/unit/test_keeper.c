/* The keeper's state machine, gate and approvals, over its real socket and with no desktop. */
#include "tests/unit/unit.h"

#include <fcntl.h>
#include <glib/gstdio.h>

#include "sessiond/keeper/core/session.h"
#include "sessiond/keeper/operations.h"
#include "sessiond/keeper/oversight/approvals.h"
#include "sessiond/keeper/oversight/gate.h"
#include "sessiond/keeper/oversight/links.h"
#include "sessiond/state/state.h"

/* A caller of the keeper, as sessiond is. */
struct caller {
    struct channel *channel;
    bool answered;
    json_t *reply;
    struct failure failure;
};

static char *state_dir;
static json_t *spec;
static GPtrArray *callers;
static int closes, runs;
static enum session_state state_before_close;

static void count_close(enum session_state before)
{
    closes++;
    state_before_close = before;
}

static void count_run(struct client *client)
{
    runs++;
    client_reply(client, MESSAGE(NULL));
}

/* These stand for the operations that need a guest. All others are the keeper's own. */
static void run_operation(struct client *client, const char *name)
{
    static const struct operation probes[] = {
        { "ask", count_run, REACH_KEEPER },
        { "manage", count_run, REACH_MANAGE },
        { "look", count_run, REACH_LOOK },
        { "touch", count_run, REACH_TOUCH },
        { "command", count_run, REACH_TOUCH, "exec" },
        { "replace", count_run, REACH_TOUCH, .alone = true, .ends_pause = true },
    };

    for (size_t i = 0; i < G_N_ELEMENTS(probes); i++)
        if (g_str_equal(name, probes[i].name)) {
            gate_enter(client, &probes[i]);
            return;
        }
    operations_run(client, name);
}

static void run_pending(void)
{
    while (g_main_context_iteration(NULL, FALSE)) {
    }
}

static void on_answer(struct message *reply, const struct failure *failure, void *user)
{
    struct caller *caller = user;

    caller->answered = true;
    caller->reply = g_steal_pointer(&reply->body);
    if (failure)
        caller->failure = *failure;
}

static void caller_free(void *user)
{
    struct caller *caller = user;

    channel_free(caller->channel);
    json_decref(caller->reply);
    g_free(caller);
}

/* Returns once the keeper has done all that it can do at once. */
static struct caller *send_as(const char *role, int serial, const char *operation, const char *item,
                              const char *body)
{
    struct caller *caller = g_new0(struct caller, 1);

    caller->channel = channel_new(keeper_socket_connect(session.state_fd, session.id), NULL, NULL);
    channel_call(caller->channel, "request",
                 MESSAGE(json_pack("{s:s, s:{s:s, s:i}, s:s*, s:o}", "operation", operation,
                                   "caller", "role", role, "serial", serial, "item", item, "body",
                                   json_loads(body ?: "{}", 0, NULL))),
                 on_answer, caller);
    g_ptr_array_add(callers, caller);
    run_pending();
    return caller;
}

/* The error's code, "" after a success, or "waiting". */
static const char *outcome(const struct caller *caller)
{
    return caller->answered ? caller->failure.code : "waiting";
}

static const char *try(const char *role, const char *operation)
{
    return outcome(send_as(role, 0, operation, NULL, NULL));
}

static const char *decide(const char *id, const char *body)
{
    return outcome(send_as("review", 0, "decide", id, body));
}

static void use_spec(const char *text)
{
    json_auto_t *given = json_loads(text, 0, NULL);
    struct failure failure;

    json_decref(spec);
    assert_int_equal(spec_normalize(given, state_dir, 7420, &spec, &failure), 0);
    spec_parse(spec, &session.spec);
}

static void take_over(bool taken)
{
    session.takeover.by = taken ? "ann" : NULL;
    session.takeover.role = ROLE_REVIEW;
    approvals_note_takeover();
}

/* Has the agent ask for a command that needs approval, and lends that approval's id. */
static const char *hold_command(struct caller **caller)
{
    *caller = send_as("agent", 0, "command", NULL, "{\"argv\": [\"ls\"]}");
    assert_string_equal(outcome(*caller), "waiting");

    json_t *list =
        json_object_get(send_as("review", 0, "approvals", NULL, NULL)->reply, "approvals");
    return get_text(json_array_get(list, json_array_size(list) - 1), "id");
}

static const char *state_of(const char *id)
{
    return get_text(send_as("review", 0, "approval", id, NULL)->reply, "state");
}

static int set_up(void **state)
{
    callers = g_ptr_array_new_with_free_func(caller_free);
    closes = runs = 0;
    session.state = SESSION_RUNNING;
    session.opened = session.resetting = false;
    session.checkpoints_under_way = 0;
    session.record_trouble = NULL;
    g_free(session.ending.by);
    session.ending = (typeof(session.ending)){ NULL };
    use_spec("{\"grants\": [\"exec\"], \"approve\": [{\"action\": \"exec\", \"timeout_s\": 60}]}");
    return 0;
}

static int tear_down(void **state)
{
    take_over(false);
    g_ptr_array_unref(callers);
    run_pending();
    return approvals_are_pending();
}

static void each_event_leads_only_where_it_should(void **state)
{
    /* A row for each state, and a column for each event, in the order of session.h. Each letter is
     * the next state: Warm in the pool, Starting, Running, Paused or Closing. */
    static const char *const expected[] = { "WS.....", ".S....C", "..R...C",
                                            "...P.SC", "....RSC", "......." };

    for (enum session_state from = SESSION_NEW; from <= SESSION_CLOSING; from++)
        for (enum session_event event = EVENT_WARM; event <= EVENT_CLOSE; event++) {
            session.state = from;

            bool moved = session_advance(event);
            assert_int_equal(moved ? "NWSRPC"[session.state] : '.', expected[from][event]);
            assert_true(moved || session.state == from);
        }
}

static void a_session_counts_as_opened_from_its_first_run(void **state)
{
    session.state = SESSION_NEW;
    assert_true(session_advance(EVENT_WARM) && session_advance(EVENT_START));
    assert_false(session.opened);
    assert_true(session_advance(EVENT_READY) && session_advance(EVENT_RESET));
    assert_true(session.opened);
}

static void only_the_first_end_counts(void **state)
{
    session_advance(EVENT_PAUSE);
    session_close("closed", "ann");
    session_close("ttl", NULL);
    session_fail(&(struct failure){ 500, "internal", "too late" });
    assert_int_equal(closes, 1);
    assert_int_equal(state_before_close, SESSION_PAUSED);
    assert_string_equal(session.ending.reason, "closed");
    assert_string_equal(session.ending.by, "ann");
    assert_int_equal(session.ending.cause.status, 0);
}

static void a_lack_of_memory_is_the_reason_in_the_receipt(void **state)
{
    session_fail(&(struct failure){ 500, "out_of_memory", "no more" });
    assert_string_equal(session.ending.reason, "memory");
    assert_string_equal(session.ending.cause.message, "no more");
}

static void each_state_admits_only_what_it_can_serve(void **state)
{
    static const char *const operations[] = { "ask", "manage", "look", "touch", "replace" };
    static const struct {
        enum session_state state;
        const char *codes[5];
    } rows[] = {
        { SESSION_STARTING, { "", "starting", "starting", "starting", "starting" } },
        { SESSION_RUNNING, { "", "", "", "", "" } },
        { SESSION_PAUSED, { "", "", "paused", "paused", "" } },
        { SESSION_CLOSING, { "closed", "closed", "closed", "closed", "closed" } },
    };

    session.ending.reason = "ttl";
    for (size_t row = 0; row < G_N_ELEMENTS(rows); row++)
        for (size_t i = 0; i < G_N_ELEMENTS(operations); i++) {
            session.state = rows[row].state;
            runs = 0;
            assert_string_equal(try("owner", operations[i]), rows[row].codes[i]);
            assert_int_equal(runs, !*rows[row].codes[i]);
        }
}

static void a_full_record_leaves_no_way_out_of_the_pause(void **state)
{
    session_advance(EVENT_PAUSE);
    session.record_trouble = "full";
    assert_string_equal(try("owner", "reset"), "paused");
    assert_string_equal(try("owner", "resume"), "paused");
}

static void a_takeover_blinds_the_agent_and_stops_all_hands(void **state)
{
    take_over(true);
    for (const char *const *name = NAMES("screenshot", "page", "actions", "exec", "cdp"); *name;
         name++)
        assert_string_equal(try("agent", *name), "takeover");
    assert_string_equal(try("owner", "touch"), "takeover");
    assert_string_equal(try("watch", "look"), "");
    assert_string_equal(try("agent", "ask"), "");
}

static void a_grant_binds_all_but_the_owner(void **state)
{
    use_spec("{}");
    for (const char *const *name = NAMES("exec", "file_get", "file_put", "downloads", "diff",
                                         "clipboard_get", "clipboard_put", "cdp", "network_log");
         *name; name++)
        assert_string_equal(try("agent", *name), "grant_required");
    assert_string_equal(try("owner", "command"), "");
    use_spec("{\"grants\": [\"exec\"]}");
    assert_string_equal(try("agent", "command"), "");
}

static void nothing_changes_the_desktop_under_a_checkpoint_or_a_reset(void **state)
{
    session.checkpoints_under_way = 1;
    for (const char *const *name = NAMES("pause", "resume", "reset"); *name; name++)
        assert_string_equal(try("owner", *name), "busy");
    assert_string_equal(try("owner", "manage"), "");
    session.checkpoints_under_way = 0;
    session.resetting = true;
    assert_string_equal(try("owner", "checkpoint"), "busy");
    assert_string_equal(try("owner", "look"), "");
}

static void a_revoked_token_is_refused(void **state)
{
    int serial = (int)get_int(
        send_as("owner", 0, "token_add", NULL, "{\"role\": \"watch\", \"name\": \"bob\"}")->reply,
        "serial");

    assert_string_equal(outcome(send_as("watch", serial, "look", NULL, NULL)), "");
    send_as("owner", 0, "token_revoke", "bob", NULL);
    assert_string_equal(outcome(send_as("watch", serial, "look", NULL, NULL)), "unauthorized");
}

static void an_allow_runs_the_request_once(void **state)
{
    struct caller *agent;
    const char *id = hold_command(&agent);

    assert_string_equal(decide(id, "{}"), "missing_field");
    assert_int_equal(runs, 0);
    assert_string_equal(decide(id, "{\"decision\": \"allow\"}"), "");
    assert_string_equal(outcome(agent), "");
    assert_string_equal(decide(id, "{\"decision\": \"allow\"}"), "already_decided");
    assert_int_equal(runs, 1);
    assert_string_not_equal(hold_command(&agent), id);
}

static void a_denial_gives_the_agent_the_answer(void **state)
{
    struct caller *agent;

    decide(hold_command(&agent), "{\"decision\": \"deny\", \"answer\": \"not today\"}");
    assert_string_equal(outcome(agent), "approval_denied");
    assert_true(g_str_has_suffix(agent->failure.message, "not today"));
    assert_int_equal(runs, 0);
}

static void an_allow_runs_nothing_in_a_session_that_was_paused_meanwhile(void **state)
{
    struct caller *agent;
    const char *id = hold_command(&agent);

    session_advance(EVENT_PAUSE);
    decide(id, "{\"decision\": \"allow\"}");
    assert_string_equal(outcome(agent), "paused");
    assert_int_equal(runs, 0);
}

static void a_caller_that_leaves_withdraws_its_approval(void **state)
{
    struct caller *agent;
    const char *id = hold_command(&agent);

    g_ptr_array_remove(callers, agent);
    run_pending();
    assert_string_equal(state_of(id), "cancelled");
    assert_int_equal(runs, 0);
}

static gboolean set_flag(void *flag)
{
    *(bool *)flag = true;
    return G_SOURCE_REMOVE;
}

static void an_approval_expires_but_not_during_a_takeover(void **state)
{
    struct caller *agent;
    bool overdue = false;

    use_spec("{\"grants\": [\"exec\"], \"approve\": [{\"action\": \"exec\", \"timeout_s\": 1}]}");

    const char *id = hold_command(&agent);
    take_over(true);
    g_timeout_add(1200, set_flag, &overdue);
    while (!overdue)
        g_main_context_iteration(NULL, TRUE);
    assert_string_equal(state_of(id), "pending");
    assert_null(get_text(send_as("agent", 0, "approval", id, NULL)->reply, "summary"));
    take_over(false);
    while (!agent->answered)
        g_main_context_iteration(NULL, TRUE);
    assert_string_equal(outcome(agent), "approval_expired");
    assert_int_equal(runs, 0);
}

static void a_link_decides_only_its_own_approval_and_ends_with_it(void **state)
{
    struct caller *first, *second;
    const char *own = hold_command(&first);
    const char *other = hold_command(&second);
    const char *allow = "{\"decision\": \"allow\"}";
    int serial = 1;

    while (!g_str_equal(get_text(approval_of_link((uint32_t)serial), "id"), own))
        serial++;
    assert_string_equal(outcome(send_as("link", serial, "decide", other, allow)),
                        "unknown_approval");
    assert_string_equal(outcome(send_as("link", serial, "decide", own, allow)), "");
    assert_string_equal(outcome(send_as("link", serial, "approvals", NULL, NULL)), "unauthorized");
    assert_string_equal(outcome(first), "");
    assert_string_equal(outcome(second), "waiting");
}

static void at_most_64_approvals_wait(void **state)
{
    for (int i = 0; i < 64; i++)
        assert_string_equal(try("agent", "command"), "waiting");
    assert_string_equal(try("agent", "command"), "too_many_approvals");
}

static int listen_as_keeper(void **state)
{
    state_dir = g_dir_make_tmp("mayfly-keeper-XXXXXX", NULL);
    session.state_fd = open(state_dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    session.id = "0123456789abcdef";
    session.on_close = count_close;
    clients_serve(run_operation);
    approvals_observe(links_cut_ended);
    return mkdirat(session.state_fd, "run", 0700) ?: clients_listen();
}

static int remove_state_dir(void **state)
{
    entry_remove(session.state_fd, session.id);
    return unlinkat(session.state_fd, "run", AT_REMOVEDIR) ?: g_rmdir(state_dir);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(each_event_leads_only_where_it_should),
        TEST(a_session_counts_as_opened_from_its_first_run),
        TEST(only_the_first_end_counts),
        TEST(a_lack_of_memory_is_the_reason_in_the_receipt),
        TEST(each_state_admits_only_what_it_can_serve),
        TEST(a_full_record_leaves_no_way_out_of_the_pause),
        TEST(a_takeover_blinds_the_agent_and_stops_all_hands),
        TEST(a_grant_binds_all_but_the_owner),
        TEST(nothing_changes_the_desktop_under_a_checkpoint_or_a_reset),
        TEST(a_revoked_token_is_refused),
        TEST(an_allow_runs_the_request_once),
        TEST(a_denial_gives_the_agent_the_answer),
        TEST(an_allow_runs_nothing_in_a_session_that_was_paused_meanwhile),
        TEST(a_caller_that_leaves_withdraws_its_approval),
        TEST(an_approval_expires_but_not_during_a_takeover),
        TEST(a_link_decides_only_its_own_approval_and_ends_with_it),
        TEST(at_most_64_approvals_wait),
    };

    return cmocka_run_group_tests(tests, listen_as_keeper, remove_state_dir);
}
