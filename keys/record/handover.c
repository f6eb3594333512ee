#include "keys/record/handover.h"

#include "common/clock.h"

enum {
    INTERVAL_MS = 2000,
    PART_LIMIT = 8 << 20, /* of each track in one segment */
};

static struct {
    const struct contents *contents;
    struct channel *channel;
    struct call *waiting;
    guint timer;
    int64_t due_ms;
    uint64_t events_at;
    uint64_t video_at;
    guint next_picture;
    channel_event *done;
    void *user;
} handover;

static bool has_news(void)
{
    const struct contents *contents = handover.contents;

    return handover.events_at < track_size(&contents->events) ||
           handover.video_at < track_size(&contents->video) ||
           handover.next_picture < contents->picture_list->len;
}

static int take_part(const struct track *track, uint64_t *at, GByteArray *blob, json_t *body,
                     const char *name)
{
    size_t size = MIN(track_size(track) - *at, PART_LIMIT);
    int r = track_read(track, *at, size, blob);

    json_object_set_new(body, name, json_integer((json_int_t)size));
    *at += size;
    return r;
}

static int take_pictures(GByteArray *blob, json_t *body)
{
    const struct contents *contents = handover.contents;
    json_t *list = json_array();
    size_t limit = blob->len + PART_LIMIT;
    int r = 0;

    json_object_set_new(body, "pictures", list);
    while (r == 0 && blob->len < limit && handover.next_picture < contents->picture_list->len) {
        const struct picture *picture = contents->picture_list->pdata[handover.next_picture++];

        json_array_append_new(list, json_pack("{s:s, s:I}", "name", picture->name, "size",
                                              (json_int_t)picture->size));
        r = track_read(&contents->pictures, picture->offset, picture->size, blob);
    }
    return r;
}

static void stop(void *user)
{
    channel_event *done = handover.done;

    if (handover.waiting)
        call_refuse(g_steal_pointer(&handover.waiting), 502, "gone", "the sealer has ended");
    if (handover.channel)
        channel_drain(handover.channel, 5000);
    g_clear_pointer(&handover.channel, channel_free);
    g_clear_handle_id(&handover.timer, g_source_remove);
    handover.done = NULL;
    if (done)
        done(handover.user);
}

static gboolean send_segment(void *user)
{
    const struct contents *contents = handover.contents;
    struct call *call = g_steal_pointer(&handover.waiting);
    GByteArray *blob = g_byte_array_new();
    json_t *body = json_pack("{s:I}", "end_ms", (json_int_t)(clock_ms() - contents->origin_ms));
    int r = take_part(&contents->events, &handover.events_at, blob, body, "events");

    r = r ?: take_part(&contents->video, &handover.video_at, blob, body, "video");
    r = r ?: take_pictures(blob, body);

    AUTO_MESSAGE struct message segment = { body, g_byte_array_free_to_bytes(blob) };
    bool last = handover.done && !has_news();
    json_object_set_new(body, "last", json_boolean(last));
    handover.timer = 0;
    handover.due_ms = has_news() ? 0 : clock_ms() + INTERVAL_MS;
    if (r < 0)
        call_refuse(call, 500, "record_failed", "the record's blocks were altered on the disk");
    else
        call_reply(call, message_take(&segment));
    if (last || r < 0)
        stop(NULL);
    return G_SOURCE_REMOVE;
}

void handover_wake(void)
{
    if (!handover.waiting || handover.timer || !(handover.done || has_news()))
        return;

    int64_t wait_ms = handover.done ? 0 : MAX(handover.due_ms - clock_ms(), 0);
    handover.timer = g_timeout_add((guint)wait_ms, send_segment, NULL);
}

static void on_take(struct call *call, struct message *request, void *user)
{
    if (handover.waiting) {
        call_refuse(call, 409, "busy", "a segment is already asked for");
        return;
    }
    handover.waiting = call;
    handover_wake();
}

void handover_start(const struct contents *contents, int fd)
{
    handover.contents = contents;
    handover.channel = channel_new(fd, stop, NULL);
    channel_serve_op(handover.channel, "take", on_take, NULL);
}

void handover_finish(channel_event *done, void *user)
{
    handover.done = done;
    handover.user = user;
    g_clear_handle_id(&handover.timer, g_source_remove);
    if (handover.channel)
        handover_wake();
    else
        stop(NULL);
}
