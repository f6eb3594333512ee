#include "guest-agent/screen/feed.h"

#include "common/channel.h"
#include "common/protocol/feed_protocol.h"

struct feed {
    struct channel *channel;
    const struct pointer *pointer;
    void (*sync)(void);
    bool in_flight;
    /* What the viewer has not been told. */
    bool pending, reshaped;
    struct rect areas[FEED_MAX_AREAS];
    size_t area_count;
};

static void add_area(struct feed *feed, struct rect area)
{
    if (feed->area_count < FEED_MAX_AREAS)
        feed->areas[feed->area_count++] = area;
    else
        feed->areas[FEED_MAX_AREAS - 1] = rect_union(feed->areas[FEED_MAX_AREAS - 1], area);
}

static struct message take_update(struct feed *feed)
{
    const struct pointer *p = feed->pointer;
    json_t *areas = json_array();
    struct message update = { json_pack("{s:o, s:[ii]}", "areas", areas, "pointer", p->x, p->y) };

    for (const struct rect *a = feed->areas; a < feed->areas + feed->area_count; a++)
        json_array_append_new(areas, json_pack("[iiii]", a->x, a->y, a->width, a->height));
    if (feed->reshaped) {
        json_object_set_new(update.body, "shape",
                            json_pack("[iiii]", p->hot_x, p->hot_y, p->width, p->height));
        update.blob = g_bytes_new(p->pixels, sizeof(uint32_t) * p->width * p->height);
    }
    feed->pending = feed->reshaped = false;
    feed->area_count = 0;
    return update;
}

static void send_pending(struct feed *feed);

static void on_taken(struct message *reply, const struct failure *failure, void *user)
{
    struct feed *feed = user;

    if (failure) /* the viewer has gone or refused the feed: it stays in flight for good */
        return;
    feed->in_flight = false;
    send_pending(feed);
}

static void send_pending(struct feed *feed)
{
    if (!feed->pending || feed->in_flight)
        return;
    feed->in_flight = true;
    channel_call(feed->channel, "update", take_update(feed), on_taken, feed);
}

void feed_publish(struct feed *feed, const struct rect *areas, size_t count, bool reshaped)
{
    for (size_t i = 0; i < count; i++)
        add_area(feed, areas[i]);
    feed->reshaped |= reshaped;
    feed->pending = true;
    send_pending(feed);
}

static void on_sync(struct call *call, struct message *request, void *user)
{
    struct feed *feed = user;

    feed->sync();
    if (feed->pending)
        channel_notify(feed->channel, "update", take_update(feed));
    call_reply(call, MESSAGE(NULL));
}

struct feed *feed_new(int fd, int frame_fd, struct image frame, const struct pointer *pointer,
                      void (*sync)(void))
{
    struct feed *feed = g_new0(struct feed, 1);

    feed->channel = channel_new(fd, NULL, NULL);
    feed->pointer = pointer;
    feed->sync = sync;
    channel_serve_op(feed->channel, "sync", on_sync, feed);
    channel_notify(feed->channel, "frame",
                   MESSAGE(json_pack("{s:i, s:i, s:i}", "version", FEED_VERSION, "width",
                                     frame.width, "height", frame.height),
                           NULL, { frame_fd }, 1));
    return feed;
}
