#include "keys/evidence/check.h"

#include <string.h>

#include "common/fields.h"
#include "common/text.h"
#include "keys/evidence/chain.h"
#include "keys/evidence/tar.h"

enum {
    MAX_PROBLEMS = 50
};

struct segment {
    json_int_t number;
    char link[CHAIN_HASH_LENGTH + 1];   /* as its name says */
    char digest[CHAIN_HASH_LENGTH + 1]; /* of its bytes */
};

void check_add_problem(json_t *problems, const char *kind, const char *format, ...)
{
    g_autofree char *message = TEXT_FORMAT(format);

    if (json_array_size(problems) < MAX_PROBLEMS)
        json_array_append_new(problems,
                              json_pack("{s:s, s:o}", "kind", kind, "message", text_json(message)));
}

static json_t *parse(GBytes *bytes)
{
    return json_loadb(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), 0, NULL)
               ?: json_null();
}

static struct segment *segment_at(const struct survey *survey, guint index)
{
    return &g_array_index(survey->segments, struct segment, index);
}

static int note_member(const struct tar_member *member, void *user)
{
    g_autofree char *digest = g_compute_checksum_for_bytes(G_CHECKSUM_SHA256, member->content);
    struct survey *survey = user;
    const char *link;
    struct segment segment = { chain_parse_name(member->name, &link) };
    guint count = survey->segments->len;

    if (segment.number > 0) {
        if (count > 0 && segment.number < segment_at(survey, count - 1)->number)
            check_add_problem(survey->problems, "reordered",
                              "segment %lld was reordered: it comes after segment %lld",
                              segment.number, segment_at(survey, count - 1)->number);
        g_strlcpy(segment.link, link, sizeof(segment.link));
        g_strlcpy(segment.digest, digest, sizeof(segment.digest));
        g_array_append_val(survey->segments, segment);
    } else if (strcmp(member->name, CHAIN_HEADER) == 0 && !survey->header) {
        survey->header = parse(member->content);
        survey->header_digest = g_steal_pointer(&digest);
    } else if (strcmp(member->name, CHAIN_RECEIPT) == 0 && !survey->receipt) {
        survey->receipt = parse(member->content);
    } else {
        check_add_problem(survey->problems, "added", "the member \"%.100s\" was added",
                          member->name);
    }
    return 0;
}

static int by_number(const void *a, const void *b)
{
    json_int_t one = ((const struct segment *)a)->number;
    json_int_t other = ((const struct segment *)b)->number;

    return (one > other) - (one < other);
}

static bool fits(const char *previous, const char *digest, const char *link)
{
    g_autofree char *expected = chain_link(previous, digest);

    return strcmp(expected, link) == 0;
}

static void check_link(struct survey *survey, const char *previous, const struct segment *segment)
{
    if (fits(previous, segment->digest, segment->link))
        return;
    for (guint i = 0; i < survey->segments->len; i++) {
        if (fits(previous, segment_at(survey, i)->digest, segment->link)) {
            check_add_problem(survey->problems, "reordered",
                              "segment %lld was reordered: its bytes are under the name of "
                              "segment %lld",
                              segment->number, segment_at(survey, i)->number);
            return;
        }
    }
    check_add_problem(survey->problems, "altered", "segment %lld%s was altered", segment->number,
                      segment->number == 1 ? ", or the header before it," : "");
}

static void note_gap(json_t *problems, const char *what, json_int_t first, json_int_t last)
{
    if (first == last)
        check_add_problem(problems, "cut", "%s %lld was cut out", what, first);
    else
        check_add_problem(problems, "cut", "%ss %lld to %lld were cut out", what, first, last);
}

int check_chain(int fd, struct survey *survey)
{
    survey->segments = g_array_new(FALSE, FALSE, sizeof(struct segment));
    survey->problems = json_array();

    int r = tar_walk_fd(fd, CHAIN_MAX_MEMBER, note_member, survey);
    if (!survey->header && survey->segments->len == 0)
        return r ?: -EBADMSG;
    if (r < 0)
        check_add_problem(survey->problems, "cut",
                          "the archive was cut short or damaged after %u whole segments",
                          survey->segments->len);
    if (!survey->header)
        check_add_problem(survey->problems, "cut", "the header, " CHAIN_HEADER ", was cut out");
    g_array_sort(survey->segments, by_number);

    const char *previous = survey->header_digest;
    json_int_t expected = 1;
    for (guint i = 0; i < survey->segments->len && json_array_size(survey->problems) < MAX_PROBLEMS;
         i++) {
        const struct segment *segment = segment_at(survey, i);

        if (segment->number < expected) {
            check_add_problem(survey->problems, "added", "a second segment %lld was added",
                              segment->number);
            continue;
        }
        if (segment->number > expected)
            note_gap(survey->problems, "segment", expected, segment->number - 1);
        else if (previous)
            check_link(survey, previous, segment);
        previous = segment->link;
        expected = segment->number + 1;
    }
    return 0;
}

void check_against_receipt(struct survey *survey, const json_t *payload)
{
    json_t *kept = json_object_get(json_object_get(payload, "record"), "kept");
    json_int_t count = get_int(kept, "segments");
    const char *head = count == 0 ? survey->header_digest : NULL;
    json_int_t last = 0;

    for (guint i = 0; i < survey->segments->len; i++) {
        last = segment_at(survey, i)->number;
        head = last == count && !head ? segment_at(survey, i)->link : head;
    }
    if (!json_is_object(kept) ||
        (get_text(survey->header, "session") &&
         g_strcmp0(get_text(survey->header, "session"), get_text(payload, "session")) != 0)) {
        check_add_problem(survey->problems, "altered",
                          "the record was altered: its receipt is for another record");
        return;
    }
    if (last < count)
        note_gap(survey->problems, "segment", last + 1, count);
    if (last > count)
        check_add_problem(survey->problems, "added",
                          "segments were added: the receipt covers %lld, not %lld", count, last);
    if (head && g_strcmp0(head, get_text(kept, "head")) != 0)
        check_add_problem(survey->problems, "altered",
                          "the record was altered: its chain is not the one in the receipt");
}

/* False at the first fault: what follows a broken link says nothing more. */
static bool check_event(char **lines, json_int_t index, const char *head, json_t *problems)
{
    json_auto_t *event = json_loads(lines[index], 0, NULL);
    json_int_t seq = index + 1;
    g_autofree char *start = g_strdup_printf("{\"seq\":%lld,", seq);

    if (get_int(event, "seq") == seq && g_strcmp0(get_text(event, "prev"), head) == 0)
        return true;
    if (get_int(event, "seq") <= seq) {
        check_add_problem(problems, "altered", "event %lld of the log was altered",
                          get_int(event, "seq") == seq ? MAX(index, 1) : seq);
        return false;
    }
    for (char **later = lines + index; *later; later++) {
        if (g_str_has_prefix(*later, start)) {
            check_add_problem(problems, "reordered", "event %lld of the log was reordered", seq);
            return false;
        }
    }
    note_gap(problems, "event", seq, get_int(event, "seq") - 1);
    return false;
}

void check_log(const char *log, const json_t *payload, json_t *problems)
{
    json_t *stated = json_object_get(json_object_get(payload, "record"), "events");
    g_autofree char *trimmed = g_strchomp(g_strdup(log));
    g_auto(GStrv) lines = g_strsplit(trimmed, "\n", -1);
    g_autofree char *head = g_strnfill(CHAIN_HASH_LENGTH, '0');
    json_int_t count = 0;

    if (!stated) {
        check_add_problem(problems, "cut",
                          "the session crashed, so its receipt does not say how its log ended");
        return;
    }
    for (; lines[count]; count++) {
        if (!check_event(lines, count, head, problems))
            return;
        g_free(head);
        head = g_compute_checksum_for_string(G_CHECKSUM_SHA256, g_strchomp(lines[count]), -1);
    }
    if (count < get_int(stated, "count"))
        note_gap(problems, "event", count + 1, get_int(stated, "count"));
    else if (g_strcmp0(head, get_text(stated, "head")) != 0)
        check_add_problem(problems, "altered", "the log was altered: it is not the receipt's");
}

void survey_clear(struct survey *survey)
{
    g_free(survey->header_digest);
    json_decref(survey->header);
    json_decref(survey->receipt);
    json_decref(survey->problems);
    g_clear_pointer(&survey->segments, g_array_unref);
}
