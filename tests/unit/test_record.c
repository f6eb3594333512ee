/* The keeper's side of the record, with the real mayfly-record, mayfly-sealer and age. */
#include "tests/unit/unit.h"

#include <fcntl.h>
#include <glib/gstdio.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>

#include "common/fields.h"
#include "common/io.h"
#include "keys/evidence/kept.h"
#include "keys/evidence/recipients.h"
#include "keys/evidence/tar.h"
#include "sessiond/record/journal.h"
#include "sessiond/record/record.h"

#define RECIPIENT "age1f8jf6schuush5ey4xdka284jem7e2mdtu6sydtzez2zvyu72y92swkgte4"
#define RUN_UNTIL(condition) \
    while (!(condition))     \
    g_main_context_iteration(NULL, TRUE)

static struct {
    char *folder;
    int state_fd;
    struct record *record;
    struct failure failure;
    json_t *summary;
    bool key_destroyed;
    struct channel *viewer;
    bool answered;
    struct failure refusal;
} it;

static void on_failure(const struct failure *failure, void *user)
{
    it.failure = *failure;
}

static void on_done(json_t *summary, bool key_destroyed, void *user)
{
    it.summary = json_incref(summary);
    it.key_destroyed = key_destroyed;
}

static void on_answer(struct message *reply, const struct failure *failure, void *user)
{
    it.answered = true;
    it.refusal = failure ? *failure : (struct failure){ 0 };
}

static void start(int64_t quota_mb, bool keep)
{
    json_auto_t *recipients = keep ? json_pack("[s]", RECIPIENT) : NULL;
    struct failure failure;

    it.record = record_start(&(struct record_plan){ "s1", it.state_fd, quota_mb, 0, recipients },
                             on_failure, NULL, &failure);
    assert_non_null(it.record);
    it.viewer = channel_new(record_video_fd(it.record), NULL, NULL);
}

static void finish(void)
{
    record_finish(it.record, on_done);
    RUN_UNTIL(it.summary);
}

/* Returns the code of the refusal, or "". */
static const char *call_as_viewer(const char *op, size_t size)
{
    it.answered = false;
    channel_call(it.viewer, op, MESSAGE(NULL, g_bytes_new_take(g_malloc0(size), size)), on_answer,
                 NULL);
    RUN_UNTIL(it.answered);
    return it.refusal.code;
}

static char **read_lines(int fd)
{
    g_autoptr(GString) text = g_string_new(NULL);
    char chunk[4096];
    ssize_t got = 1;

    assert_true(fd >= 0);
    while (got > 0) {
        g_main_context_iteration(NULL, FALSE);
        if (poll(&(struct pollfd){ fd, POLLIN, 0 }, 1, 1) > 0 &&
            (got = read(fd, chunk, sizeof(chunk))) > 0)
            g_string_append_len(text, chunk, got);
    }
    close(fd);
    return g_strsplit(g_strchomp(text->str), "\n", -1);
}

static json_t *read_events(int fd)
{
    g_auto(GStrv) lines = read_lines(fd);
    json_t *events = json_array();

    for (char **line = lines; *line; line++)
        assert_int_equal(json_array_append_new(events, json_loads(*line, 0, NULL)), 0);
    return events;
}

static void log_request(const char *host)
{
    record_log(it.record, "request", json_pack("{s:s, s:b}", "host", host, "allowed", false));
}

static int set_up(void **state)
{
    memset(&it, 0, sizeof(it));
    it.folder = g_dir_make_tmp("mayfly-record-XXXXXX", NULL);
    it.state_fd = open(it.folder, O_DIRECTORY | O_CLOEXEC);
    alarm(100);
    return it.state_fd < 0;
}

static int tear_down(void **state)
{
    channel_free(it.viewer);
    record_free(it.record);
    json_decref(it.summary);
    unlinkat(it.state_fd, "records/s1.tar", 0);
    unlinkat(it.state_fd, "records", AT_REMOVEDIR);
    close(it.state_fd);

    g_autofree char *folder = it.folder;
    return g_rmdir(folder);
}

static void each_event_holds_the_hash_of_the_line_before(void **state)
{
    g_autofree char *head = g_strnfill(64, '0');

    start(8, false);
    for (int i = 0; i < 300; i++)
        record_log(it.record, "action",
                   json_pack("{s:i, s:s, s:s}", "seq", 0, "prev", "", "a", "é"));

    g_auto(GStrv) lines = read_lines(record_events(it.record, 0, false));
    assert_int_equal(g_strv_length(lines), 300);
    for (int i = 0; lines[i]; i++) {
        json_auto_t *event = json_loads(lines[i], 0, NULL);

        assert_int_equal(get_int(event, "seq"), i + 1);
        assert_string_equal(get_text(event, "prev"), head);
        g_free(head);
        head = g_compute_checksum_for_string(G_CHECKSUM_SHA256, lines[i], -1);
    }
    finish();
    assert_true(it.key_destroyed);
    assert_string_equal(get_text(json_object_get(it.summary, "events"), "head"), head);
}

static void a_follower_starts_after_its_seq_and_sees_the_close(void **state)
{
    start(8, false);
    record_log(it.record, "open", NULL);

    int ahead = record_events(it.record, 2, true);
    json_auto_t *none = read_events(record_events(it.record, 7, false));
    record_log(it.record, "pause", NULL);
    record_log(it.record, "close", NULL);
    finish();

    json_auto_t *events = read_events(ahead);
    assert_int_equal(json_array_size(none), 0);
    assert_int_equal(json_array_size(events), 1);
    assert_string_equal(get_text(json_array_get(events, 0), "type"), "close");
}

static void a_flood_is_counted_and_hides_no_other_host(void **state)
{
    int64_t flood = 0;
    int64_t others = 0;
    json_t *event;
    size_t i;

    start(64, false);
    for (i = 0; i < 20000; i++)
        log_request("noisy.example");
    log_request("quiet.example");
    record_log(it.record, "close", NULL);

    json_auto_t *events = read_events(record_events(it.record, 0, false));
    json_array_foreach (events, i, event) {
        if (g_strcmp0(get_text(event, "host"), "noisy.example") == 0)
            flood += get_int(event, "count") ?: 1;
        else
            others += strcmp(get_text(event, "type"), "skipped") != 0;
    }
    assert_int_equal(flood, 20000);
    assert_int_equal(others, 2);
    assert_true(json_array_size(events) < 10000);
}

static void a_flood_over_many_hosts_leaves_room_for_actions(void **state)
{
    start(1, false);
    for (int i = 0; i < 20000; i++) {
        g_autofree char *host = g_strdup_printf("%d.example", i);

        log_request(host);
    }
    record_log(it.record, "action", NULL);

    json_auto_t *events = read_events(record_events(it.record, 0, false));
    assert_string_equal(get_text(json_array_get(events, json_array_size(events) - 1), "type"),
                        "action");
    assert_int_equal(it.failure.status, 0);
    finish();
    assert_true(get_int(json_object_get(it.summary, "events"), "skipped") > 19000);
}

static void a_huge_field_gives_way_to_its_hash(void **state)
{
    g_autofree char *huge = g_strnfill(JOURNAL_MAX_EVENT, 'x');

    start(8, false);
    record_log(it.record, "exec", json_pack("{s:s, s:[s]}", "by", "agent", "argv", huge));

    json_auto_t *events = read_events(record_events(it.record, 0, false));
    json_t *event = json_array_get(events, 0);
    assert_string_equal(get_text(event, "by"), "agent");
    assert_int_equal(get_int(json_object_get(event, "argv"), "omitted_bytes"), strlen(huge) + 4);
}

static void a_full_recording_is_reported_and_the_log_goes_on(void **state)
{
    start(1, false);
    assert_string_equal(call_as_viewer("append", 700 << 10), "");
    assert_string_equal(call_as_viewer("append", 700 << 10), "record_full");
    assert_string_equal(call_as_viewer("append", 1), "record_full");
    RUN_UNTIL(it.failure.status);
    assert_string_equal(it.failure.code, "record_full");
    for (int i = 0; i < 500; i++)
        record_log(it.record, "action", NULL);

    json_auto_t *events = read_events(record_events(it.record, 0, false));
    assert_int_equal(json_array_size(events), 500);
}

static void a_full_log_is_reported_and_still_takes_the_close(void **state)
{
    start(1, false);
    for (int i = 0; i < 10000; i++)
        record_log(it.record, "action", NULL);
    record_log(it.record, "close", NULL);

    json_auto_t *events = read_events(record_events(it.record, 0, false));
    size_t count = json_array_size(events);
    assert_string_equal(it.failure.code, "record_full");
    assert_int_equal(get_int(json_array_get(events, count - 2), "count"), 10000 - (count - 2));
    assert_string_equal(get_text(json_array_get(events, count - 1), "type"), "close");
}

static void the_viewer_can_only_append(void **state)
{
    start(8, false);
    for (const char *const *op = NAMES("event", "read_events", "put_picture", "finish"); *op; op++)
        assert_string_equal(call_as_viewer(*op, 1), "unknown_op");
}

static void readers_are_limited_and_a_stalled_one_stops_nobody(void **state)
{
    g_autoptr(GArray) stalled = g_array_new(FALSE, FALSE, sizeof(int));
    int fd;

    start(64, false);
    for (int i = 0; i < 3000; i++)
        record_log(it.record, "action", NULL);
    while ((fd = record_events(it.record, 0, true)) >= 0)
        g_array_append_val(stalled, fd);
    assert_int_equal(fd, -EBUSY);
    close(g_array_index(stalled, int, 0));
    RUN_UNTIL((fd = record_events(it.record, 0, false)) >= 0);

    json_auto_t *events = read_events(fd);
    assert_int_equal(json_array_size(events), 3000);
    finish();
    assert_true(it.key_destroyed);
    for (guint i = 1; i < stalled->len; i++)
        close(g_array_index(stalled, int, i));
}

static void recovery_cuts_a_half_written_segment(void **state)
{
    struct stat status;

    start(64, true);
    assert_string_equal(call_as_viewer("append", 9 << 20), "");
    finish();

    json_t *kept = json_object_get(it.summary, "kept");
    assert_true(get_bool(kept, "complete"));

    json_auto_t *whole = kept_recover(it.state_fd, "s1");
    assert_string_equal(get_text(json_object_get(whole, "kept"), "head"), get_text(kept, "head"));

    AUTO_CLOSE int fd = openat(it.state_fd, "records/s1.tar", O_RDWR | O_CLOEXEC);
    assert_int_equal(fstat(fd, &status), 0);
    assert_int_equal(ftruncate(fd, status.st_size - TAR_TRAILER - 2L * TAR_BLOCK), 0);

    json_auto_t *cut = kept_recover(it.state_fd, "s1");
    assert_int_equal(get_int(json_object_get(cut, "kept"), "segments"),
                     get_int(kept, "segments") - 1);
}

static void an_abandoned_record_leaves_no_file(void **state)
{
    start(8, true);
    assert_int_equal(faccessat(it.state_fd, "records/s1.tar", F_OK, 0), 0);
    g_clear_pointer(&it.record, record_free);
    assert_int_equal(faccessat(it.state_fd, "records/s1.tar", F_OK, 0), -1);
}

static void a_mistyped_or_secret_recipient_is_refused_and_not_repeated(void **state)
{
    json_auto_t *list = json_pack("[s]", RECIPIENT);
    g_autofree char *typo = g_strdup(RECIPIENT);
    struct failure failure;

    assert_int_equal(recipients_validate(list, "keep", &failure), 0);
    typo[20] = typo[20] == 'x' ? 'q' : 'x';
    json_array_append_new(list, json_string(typo));
    assert_true(recipients_validate(list, "keep", &failure) < 0);
    assert_true(g_str_has_prefix(failure.message, "keep[1]: the key's checksum"));
    json_array_set_new(list, 1, json_string("AGE-SECRET-KEY-1PLUM"));
    assert_true(recipients_validate(list, "keep", &failure) < 0);
    assert_non_null(strstr(failure.message, "secret key"));
    assert_null(strstr(failure.message, "PLUM"));
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(each_event_holds_the_hash_of_the_line_before),
        TEST(a_follower_starts_after_its_seq_and_sees_the_close),
        TEST(a_flood_is_counted_and_hides_no_other_host),
        TEST(a_flood_over_many_hosts_leaves_room_for_actions),
        TEST(a_huge_field_gives_way_to_its_hash),
        TEST(a_full_recording_is_reported_and_the_log_goes_on),
        TEST(a_full_log_is_reported_and_still_takes_the_close),
        TEST(the_viewer_can_only_append),
        TEST(readers_are_limited_and_a_stalled_one_stops_nobody),
        TEST(recovery_cuts_a_half_written_segment),
        TEST(an_abandoned_record_leaves_no_file),
        TEST(a_mistyped_or_secret_recipient_is_refused_and_not_repeated),
    };

    (void)signal(SIGPIPE, SIG_IGN);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
