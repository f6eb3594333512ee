/* The input edits a true kept record, its receipt and its log. What is accepted is unaltered, and
 * recovery leaves an archive that a second recovery does not change.
 *
 * Each line is an edit: "m" and a digit adds that true member, and "l" that true event; "M" adds a
 * member with a name and the next line as content, and "L" an event; "p" and "P" with two bytes of
 * offset write the rest of the line over the archive and the log; "c" with two bytes cuts it. */
#include <fcntl.h>
#include <sys/stat.h>

#include "common/fields.h"
#include "keys/evidence/chain.h"
#include "keys/evidence/check.h"
#include "keys/evidence/kept.h"
#include "keys/evidence/receipt.h"
#include "keys/evidence/tar.h"
#include "tests/fuzz/support/input.h"

enum {
    SEGMENTS = 3,
    MEMBERS = SEGMENTS + 2,
    EVENTS = 4,
};

static struct {
    char *folder, *key, *log, *events[EVENTS];
    int state_fd, fd, count;
    json_t *payload;
    char *names[MEMBERS];
    GBytes *contents[MEMBERS];
} truth;

static int keep_member(const struct tar_member *member, void *user)
{
    truth.names[truth.count] = g_strdup(member->name);
    truth.contents[truth.count++] = g_bytes_ref(member->content);
    return 0;
}

static char *write_log(void)
{
    char *head = g_strnfill(CHAIN_HASH_LENGTH, '0');
    GString *log = g_string_new(NULL);

    for (int i = 0; i < EVENTS; i++) {
        truth.events[i] = g_strdup_printf("{\"seq\":%d,\"prev\":\"%s\"}", i + 1, head);
        g_string_append_printf(log, "%s\n", truth.events[i]);
        g_free(head);
        head = g_compute_checksum_for_string(G_CHECKSUM_SHA256, truth.events[i], -1);
    }
    truth.log = g_string_free(log, FALSE);
    return head;
}

static void remove_state(void)
{
    unlinkat(truth.state_fd, KEPT_FOLDER "/s.tar", 0);
    unlinkat(truth.state_fd, KEPT_FOLDER, AT_REMOVEDIR);
    unlinkat(truth.state_fd, SIGNING_KEY_FILE, 0);
    rmdir(truth.folder);
}

static void set_up(void)
{
    g_autofree char *log_head = write_log();
    struct chain writer;
    struct failure failure;

    truth.folder = g_mkdtemp(g_strdup("/dev/shm/mayfly-fuzz-XXXXXX"));
    truth.state_fd = open(truth.folder ?: "", O_DIRECTORY | O_CLOEXEC);
    g_assert(mkdirat(truth.state_fd, KEPT_FOLDER, 0700) == 0 && atexit(remove_state) == 0);
    truth.fd = openat(truth.state_fd, KEPT_FOLDER "/s.tar", O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    g_assert(chain_begin(&writer, truth.fd, "s") == 0);
    for (int i = 0; i < SEGMENTS; i++) {
        g_autoptr(GBytes) segment = g_bytes_new("sealed bytes", 6 + i);

        g_assert(chain_append_segment(&writer, segment) == 0);
    }

    json_auto_t *payload = json_pack("{s:s, s:{s:{s:i, s:s}, s:{s:i, s:s}}}", "session", "s",
                                     "record", "kept", "segments", SEGMENTS, "head", writer.head,
                                     "events", "count", EVENTS, "head", log_head);
    json_auto_t *receipt = receipt_sign(truth.state_fd, payload, &failure);
    truth.payload = receipt_peek(receipt);
    truth.key = receipt_public_key(truth.state_fd, &failure);
    g_assert(chain_append_receipt(truth.fd, receipt) == 0);
    g_assert(tar_walk_fd(truth.fd, CHAIN_MAX_MEMBER, keep_member, NULL) == 0);
}

static void add_parts(struct input input, struct tar *tar, GString *log)
{
    while (input.left > 0) {
        uint8_t edit = input_byte(&input);
        g_autofree char *text = input_text(&input);
        unsigned index = (uint8_t)(*text - '0');

        if (edit == 'm' && index < MEMBERS) {
            tar_add(tar, truth.names[index], g_bytes_get_data(truth.contents[index], NULL),
                    g_bytes_get_size(truth.contents[index]));
        } else if (edit == 'M') {
            struct input content = input_line(&input);

            tar_add(tar, index < MEMBERS && !text[1] ? truth.names[index] : text, content.at,
                    content.left);
        } else if (edit == 'L' || (edit == 'l' && index < EVENTS)) {
            g_string_append_printf(log, "%s\n", edit == 'l' ? truth.events[index] : text);
        }
    }
}

static void damage(struct input input, GString *archive, GString *log)
{
    while (input.left > 0) {
        struct input line = input_line(&input);
        uint8_t edit = input_byte(&line);
        GString *text = edit == 'P' ? log : archive;
        size_t offset = (size_t)input_byte(&line) << 8;

        offset = (offset | input_byte(&line)) % (text->len + 1);
        if (edit == 'c')
            g_string_truncate(archive, offset);
        else if (edit == 'p' || edit == 'P')
            g_string_overwrite_len(text, offset, (const char *)line.at, (gssize)line.left);
    }
}

/* The receipt may stand anywhere, and its JSON may be spaced in any way. */
static int check_member(const struct tar_member *member, void *user)
{
    int *next = user;

    if (strcmp(member->name, CHAIN_HEADER) == 0) {
        g_assert(g_bytes_equal(member->content, truth.contents[0]));
    } else if (strcmp(member->name, CHAIN_RECEIPT) != 0) {
        g_assert(*next <= SEGMENTS && g_str_equal(member->name, truth.names[*next]));
        g_assert(g_bytes_equal(member->content, truth.contents[(*next)++]));
    }
    return 0;
}

static void check_archive(void)
{
    __attribute__((cleanup(survey_clear))) struct survey survey = { 0 };
    struct failure failure;
    int next = 1;

    if (check_chain(truth.fd, &survey) < 0)
        return;

    json_auto_t *payload = receipt_verify(survey.receipt, truth.key, &failure);
    if (payload)
        check_same_json(payload, truth.payload);
    else
        check_refusal(&failure);
    check_against_receipt(&survey, truth.payload);
    if (json_array_size(survey.problems) == 0)
        g_assert(tar_walk_fd(truth.fd, CHAIN_MAX_MEMBER, check_member, &next) == 0 &&
                 next == SEGMENTS + 1);
}

static void check_events(GString *log)
{
    json_auto_t *problems = json_array();

    check_log(log->str, truth.payload, problems);
    if (json_array_size(problems) > 0)
        return;

    g_auto(GStrv) lines = g_strsplit(g_strchomp(log->str), "\n", -1);
    g_assert(g_strv_length(lines) == EVENTS);
    for (int i = 0; i < EVENTS; i++)
        g_assert_cmpstr(g_strchomp(lines[i]), ==, truth.events[i]);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    g_autoptr(GString) log = g_string_new(NULL);
    struct tar *tar = tar_new();

    if (!truth.folder)
        set_up();
    add_parts((struct input){ bytes, size }, tar, log);

    g_autoptr(GBytes) built = tar_finish(tar);
    if (!built)
        return 0;

    g_autoptr(GString) archive =
        g_string_new_len(g_bytes_get_data(built, NULL), (gssize)g_bytes_get_size(built));
    damage((struct input){ bytes, size }, archive, log);
    g_assert(ftruncate(truth.fd, 0) == 0 &&
             pwrite(truth.fd, archive->str, archive->len, 0) == (ssize_t)archive->len);
    check_archive();
    check_events(log);

    struct chain recovered, again;
    int r = chain_recover(&recovered, truth.fd, "s");
    g_assert(chain_recover(&again, truth.fd, "s") == r);
    g_assert(r < 0 ||
             (again.segments == recovered.segments && strcmp(again.head, recovered.head) == 0));
    return 0;
}
