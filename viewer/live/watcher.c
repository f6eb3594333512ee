#include "viewer/live/watcher.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include "common/clock.h"
#include "common/protocol/image/tiles.h"
#include "common/protocol/pace.h"
#include "common/scope.h"
#include "viewer/live/clipboard.h"
#include "viewer/live/greeting.h"
#include "viewer/live/outbox.h"
#include "viewer/live/rfb_link.h"

enum {
    UPDATE_GAP_MS = 16,
    PASTE_PATIENCE_MS = 2000,
    MAX_HELD_INPUT = 256,
};

struct watcher {
    int64_t id;
    int fd, wake_fd;
    char *password;
    struct scene *scene;
    struct watcher_events events;
    struct outbox *outbox;
    GThread *thread;

    GMutex lock; /* for these three */
    struct tiles *changed;
    char *offer;
    bool wants_update; /* else a change need not wake the thread */

    /* The thread's own. */
    struct image canvas;
    struct tiles *painting;
    rfbClientPtr client;
    struct clipboard clipboard;
    GQueue held_input; /* Ctrl+V must not overtake the text that it is to paste */
    int64_t hold_until_ms, next_update_ms;
};

static void release_input(struct watcher *watcher)
{
    watcher->clipboard.awaited = false;
    while (!g_queue_is_empty(&watcher->held_input))
        outbox_post(watcher->outbox, "input", g_queue_pop_head(&watcher->held_input));
}

static void post_input(struct watcher *watcher, json_t *fields)
{
    g_queue_push_tail(&watcher->held_input, fields);
    if (!watcher->clipboard.awaited || watcher->held_input.length >= MAX_HELD_INPUT)
        release_input(watcher);
}

static void on_key(rfbBool down, rfbKeySym key, rfbClientPtr client)
{
    struct watcher *watcher = client->clientData;

    post_input(watcher, json_pack("{s:I, s:I, s:b}", "client", (json_int_t)watcher->id, "key",
                                  (json_int_t)key, "down", down != 0));
}

static void on_pointer(int buttons, int x, int y, rfbClientPtr client)
{
    struct watcher *watcher = client->clientData;

    /* A person's drag may leave the window. */
    post_input(watcher, json_pack("{s:I, s:i, s:i, s:i}", "client", (json_int_t)watcher->id, "x",
                                  MIN(x, watcher->canvas.width - 1), "y",
                                  MIN(y, watcher->canvas.height - 1), "buttons", buttons));
}

static void read_clipboard(struct watcher *watcher)
{
    g_autofree char *text = clipboard_receive(&watcher->clipboard);

    if (text)
        outbox_post(watcher->outbox, "clipboard",
                    json_pack("{s:I, s:s}", "client", (json_int_t)watcher->id, "text", text));
    if (watcher->clipboard.awaited)
        watcher->hold_until_ms = clock_ms() + PASTE_PATIENCE_MS;
    else
        release_input(watcher);
}

/* The library also speaks file transfer, chat and scaling: it never gets to see those. */
static bool read_message(struct watcher *watcher)
{
    uint8_t type;

    if (recv(watcher->fd, &type, 1, MSG_PEEK) != 1)
        return false;
    if (watcher->client->state != RFB_NORMAL) {
        rfbProcessClientMessage(watcher->client);
        return true;
    }
    switch (type) {
    case rfbSetPixelFormat:
    case rfbSetEncodings:
    case rfbFramebufferUpdateRequest:
    case rfbKeyEvent:
    case rfbPointerEvent:
    case rfbSetDesktopSize: /* which it declines */
        rfbProcessClientMessage(watcher->client);
        clipboard_announce(&watcher->clipboard);
        return true;
    case rfbClientCutText:
        read_clipboard(watcher);
        return true;
    default:
        return false;
    }
}

static void paint_changes(struct watcher *watcher)
{
    struct rect run;

    for (int i = 0; tiles_next_run(watcher->painting, &i, &run);) {
        sraRegionPtr region = sraRgnCreateRect(run.x, run.y, run.x + run.width, run.y + run.height);

        scene_paint(watcher->scene, image_crop(watcher->canvas, run), run.x, run.y);
        sraRgnOr(watcher->client->modifiedRegion, region);
        sraRgnDestroy(region);
    }
    tiles_reset(watcher->painting);
}

/* Sends what is due. Returns when it next needs to run unprompted, or INT64_MAX. */
static int64_t send_news(struct watcher *watcher)
{
    bool asked = !sraRgnEmpty(watcher->client->requestedRegion);
    bool due = asked && clock_ms() >= watcher->next_update_ms;

    g_mutex_lock(&watcher->lock);
    char *offer = g_steal_pointer(&watcher->offer);
    watcher->wants_update = due;
    if (due) {
        struct tiles *empty = watcher->painting;
        watcher->painting = watcher->changed;
        watcher->changed = empty;
    }
    g_mutex_unlock(&watcher->lock);

    if (offer)
        clipboard_offer(&watcher->clipboard, offer);
    if (due) {
        int64_t began_ms = clock_ms();

        paint_changes(watcher);
        if (rfbUpdateClient(watcher->client))
            watcher->next_update_ms = pace_next(watcher->next_update_ms, began_ms, UPDATE_GAP_MS);
    }
    return asked && !due ? watcher->next_update_ms : INT64_MAX;
}

/* One turn of the thread. False once the client has gone. */
static bool serve(struct watcher *watcher)
{
    struct pollfd fds[] = { { watcher->fd, POLLIN, 0 }, { watcher->wake_fd, POLLIN, 0 } };
    int64_t until_ms = watcher->client->state == RFB_NORMAL ? send_news(watcher) : INT64_MAX;
    eventfd_t count;

    if (watcher->client->sock == RFB_INVALID_SOCKET)
        return false;
    if (watcher->clipboard.awaited)
        until_ms = MIN(until_ms, watcher->hold_until_ms);
    poll(fds, G_N_ELEMENTS(fds), until_ms == INT64_MAX ? -1 : (int)MAX(until_ms - clock_ms(), 0));
    if (fds[1].revents)
        eventfd_read(watcher->wake_fd, &count);
    if (watcher->clipboard.awaited && clock_ms() >= watcher->hold_until_ms)
        release_input(watcher);
    return (!fds[0].revents || read_message(watcher)) &&
           watcher->client->sock != RFB_INVALID_SOCKET;
}

static void *run(void *user)
{
    struct watcher *watcher = user;
    struct rect bounds = scene_bounds(watcher->scene);

    if (greeting_exchange(watcher->fd, watcher->password)) {
        watcher->canvas = image_new(bounds.width, bounds.height);
        watcher->client = rfb_link_new(watcher->fd, watcher->canvas);
    }
    if (watcher->client) {
        watcher->clipboard.client = watcher->client;
        watcher->client->clientData = watcher;
        watcher->client->screen->kbdAddEvent = on_key;
        watcher->client->screen->ptrAddEvent = on_pointer;
        while (serve(watcher))
            continue;
    }
    g_queue_clear_full(&watcher->held_input, (GDestroyNotify)json_delete);
    clipboard_clear(&watcher->clipboard);
    rfb_link_free(watcher->client);
    image_clear(&watcher->canvas);
    outbox_post(watcher->outbox, NULL, NULL);
    return NULL;
}

static void on_posted(const char *op, json_t *fields, void *user)
{
    struct watcher *watcher = user;

    if (!op)
        watcher->events.left(watcher->id, watcher->events.user);
    else if (!watcher->events.notice(op, fields, watcher->events.user))
        shutdown(watcher->fd, SHUT_RDWR);
}

struct watcher *watcher_new(int64_t client, int fd, const char *password, struct scene *scene,
                            struct watcher_events events)
{
    struct watcher *watcher = g_new(struct watcher, 1);
    struct rect bounds = scene_bounds(scene);

    *watcher = (struct watcher){
        .id = client,
        .fd = fd,
        .wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
        .password = g_strdup(password),
        .scene = scene,
        .events = events,
        .outbox = outbox_new(on_posted, watcher),
        .changed = tiles_new(bounds.width, bounds.height),
        .painting = tiles_new(bounds.width, bounds.height),
    };
    g_mutex_init(&watcher->lock);
    tiles_add(watcher->changed, &bounds, 1);
    if (watcher->wake_fd >= 0)
        watcher->thread = g_thread_try_new("watcher", run, watcher, NULL);
    if (!watcher->thread)
        g_clear_pointer(&watcher, watcher_free);
    return watcher;
}

void watcher_free(struct watcher *watcher)
{
    if (!watcher)
        return;
    shutdown(watcher->fd, SHUT_RDWR);
    outbox_close(watcher->outbox);
    if (watcher->thread)
        g_thread_join(watcher->thread);
    outbox_free(watcher->outbox);
    close_fd(&watcher->fd);
    close_fd(&watcher->wake_fd);
    g_mutex_clear(&watcher->lock);
    g_free(watcher->changed);
    g_free(watcher->painting);
    g_free(watcher->offer);
    g_free(watcher->password);
    g_free(watcher);
}

void watcher_changed(struct watcher *watcher, const struct rect *areas, size_t count)
{
    g_mutex_lock(&watcher->lock);
    tiles_add(watcher->changed, areas, count);
    if (watcher->wants_update)
        eventfd_write(watcher->wake_fd, 1);
    g_mutex_unlock(&watcher->lock);
}

void watcher_offer_clipboard(struct watcher *watcher, const char *text)
{
    g_mutex_lock(&watcher->lock);
    g_free(watcher->offer);
    watcher->offer = g_strdup(text);
    eventfd_write(watcher->wake_fd, 1);
    g_mutex_unlock(&watcher->lock);
}
