#include "viewer/live/outbox.h"

#include <glib.h>
#include <stdbool.h>

enum {
    CAPACITY = 16
};

struct notice {
    const char *op;
    json_t *fields;
};

struct outbox {
    GSource source;
    outbox_handler *handler;
    void *user;
    GMutex lock;
    GCond has_room;
    bool closed;
    struct notice ring[CAPACITY];
    size_t first, count;
};

static gboolean dispatch(GSource *source, GSourceFunc callback, void *user)
{
    struct outbox *outbox = (struct outbox *)source;

    g_mutex_lock(&outbox->lock);
    struct notice notice = outbox->ring[outbox->first];
    outbox->first = (outbox->first + 1) % CAPACITY;
    if (--outbox->count == 0)
        g_source_set_ready_time(source, -1);
    g_cond_signal(&outbox->has_room);
    g_mutex_unlock(&outbox->lock);
    outbox->handler(notice.op, notice.fields, outbox->user);
    return G_SOURCE_CONTINUE;
}

struct outbox *outbox_new(outbox_handler *handler, void *user)
{
    static GSourceFuncs functions = { .dispatch = dispatch };
    struct outbox *outbox = (struct outbox *)g_source_new(&functions, sizeof(*outbox));

    outbox->handler = handler;
    outbox->user = user;
    g_mutex_init(&outbox->lock);
    g_cond_init(&outbox->has_room);
    g_source_attach(&outbox->source, NULL);
    return outbox;
}

void outbox_post(struct outbox *outbox, const char *op, json_t *fields)
{
    g_mutex_lock(&outbox->lock);
    while (outbox->count == CAPACITY && !outbox->closed)
        g_cond_wait(&outbox->has_room, &outbox->lock);
    if (outbox->closed) {
        json_decref(fields);
    } else {
        outbox->ring[(outbox->first + outbox->count++) % CAPACITY] = (struct notice){ op, fields };
        g_source_set_ready_time(&outbox->source, 0);
    }
    g_mutex_unlock(&outbox->lock);
}

void outbox_close(struct outbox *outbox)
{
    g_mutex_lock(&outbox->lock);
    outbox->closed = true;
    g_cond_signal(&outbox->has_room);
    g_mutex_unlock(&outbox->lock);
}

void outbox_free(struct outbox *outbox)
{
    for (size_t i = 0; i < outbox->count; i++)
        json_decref(outbox->ring[(outbox->first + i) % CAPACITY].fields);
    g_mutex_clear(&outbox->lock);
    g_cond_clear(&outbox->has_room);
    g_source_destroy(&outbox->source);
    g_source_unref(&outbox->source);
}
