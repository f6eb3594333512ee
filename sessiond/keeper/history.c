#include "sessiond/keeper/history.h"

#include "sessiond/keeper/lifecycle/helper.h"
#include "sessiond/keeper/session.h"

enum {
    MAX_CHANGES = 2000,
    MAX_CHANGES_AN_EVENT = 200,
    CALM_MS = 3000
};

struct waiting {
    channel_event *done;
    void *user;
};

static GHashTable *pictures_on_the_way; /* name -> the calls that already want it */
static json_t *logged_files;            /* by path */
static guint calm_timer;

static void on_picture(struct message *reply, const struct failure *failure, void *user)
{
    g_autofree char *name = user;
    GList *calls = g_hash_table_lookup(pictures_on_the_way, name);

    g_hash_table_remove(pictures_on_the_way, name);
    if (reply->blob && session.record)
        record_put_picture(session.record, name, reply->blob);
    for (GList *link = calls; link; link = link->next)
        call_relay(&MESSAGE(NULL, reply->blob ? g_bytes_ref(reply->blob) : NULL), failure,
                   link->data);
    g_list_free(calls);
}

struct picture {
    char *name; /* pictures_on_the_way's */
    int width;
};

static gboolean ask_viewer(void *user)
{
    g_autofree struct picture *picture = user;

    /* A close may have overtaken whatever is being pictured. */
    if (session.viewer)
        channel_call(session.viewer->channel, "picture",
                     MESSAGE(json_pack("{s:i}", "width", picture->width)), on_picture,
                     picture->name);
    else
        on_picture(&MESSAGE(NULL), &(struct failure){ 410, "closed", "the session has ended" },
                   picture->name);
    return G_SOURCE_REMOVE;
}

void history_take_picture(const char *name, int width, unsigned delay_ms)
{
    struct picture *picture = g_new(struct picture, 1);

    *picture =
        (struct picture){ g_strdup(name), width ? MIN(width, session_width()) : session_width() };
    if (!pictures_on_the_way)
        pictures_on_the_way = g_hash_table_new(g_str_hash, g_str_equal);
    g_hash_table_insert(pictures_on_the_way, picture->name, NULL);
    if (delay_ms)
        g_timeout_add(delay_ms, ask_viewer, picture);
    else
        ask_viewer(picture);
}

void history_send_picture(struct client *client, const char *name)
{
    struct call *call = g_steal_pointer(&client->call);
    void *key;
    void *calls;

    call_on_cancel(call, NULL, NULL);
    if (pictures_on_the_way &&
        g_hash_table_lookup_extended(pictures_on_the_way, name, &key, &calls))
        g_hash_table_insert(pictures_on_the_way, key, g_list_prepend(calls, call));
    else
        record_get_picture(session.record, name, call);
}

void history_picture(struct client *client)
{
    history_send_picture(client, client->item);
}

static void log_what_is_new(const json_t *listing)
{
    const json_t *files = json_object_get(listing, "files");
    json_auto_t *news = json_array();
    json_t *present = json_object();
    const char *path;
    json_t *file;

    for (size_t i = 0; i < json_array_size(files); i++) {
        file = json_array_get(files, i);
        path = get_text(file, "path") ?: "";
        json_object_set(present, path, file);
        if (g_strcmp0(get_text(file, "kind"), "directory") != 0 &&
            !json_equal(file, json_object_get(logged_files, path)))
            json_array_append(news, file);
    }
    json_object_foreach (logged_files, path, file)
        if (!json_object_get(present, path) && json_array_size(files) < MAX_CHANGES)
            json_array_append_new(news, json_pack("{s:s, s:s}", "path", path, "kind", "deleted"));
    json_decref(logged_files);
    logged_files = present;

    json_int_t total = (json_int_t)json_array_size(news);
    while (json_array_size(news) > MAX_CHANGES_AN_EVENT)
        json_array_remove(news, json_array_size(news) - 1);
    if (total > 0)
        record_log(session.record, "changes",
                   json_pack("{s:O, s:I}", "files", news, "total", total));
}

static void on_changes(struct message *reply, const struct failure *failure, void *user)
{
    g_autofree struct waiting *waiting = user;

    if (!failure)
        log_what_is_new(reply->body);
    if (waiting->done)
        waiting->done(waiting->user);
}

void history_log_changes(channel_event *done, void *user)
{
    struct waiting waiting = { done, user };

    g_clear_handle_id(&calm_timer, g_source_remove);
    channel_call(session.vault->channel, "changes",
                 MESSAGE(json_pack("{s:s, s:i}", "under", "home", "limit", MAX_CHANGES)),
                 on_changes, g_memdup2(&waiting, sizeof(waiting)));
}

void history_forget_files(void)
{
    json_decref(g_steal_pointer(&logged_files));
}

static gboolean on_calm(void *user)
{
    calm_timer = 0;
    if (session.state == SESSION_RUNNING)
        history_log_changes(NULL, NULL);
    return G_SOURCE_REMOVE;
}

void history_expect_changes(void)
{
    if (!calm_timer)
        calm_timer = g_timeout_add(CALM_MS, on_calm, NULL);
}

static void send_events(void *user)
{
    struct client *client = user;
    struct failure failure;
    struct fields f = fields_open(client->query, "query", NAMES("after", "follow"), &failure);
    int64_t after = fields_int(&f, "after", 0, INT64_MAX, 0);
    bool follow = fields_bool(&f, "follow", false);

    if (f.error < 0)
        client_fail(client, &failure);
    else if (client->call && session.record)
        client_reply_stream(
            client, record_events(session.record, after, follow),
            json_pack("{s:s, s:b}", "type", "application/x-ndjson", "whole_at_close", true));
    client_release(client);
}

void history_events(struct client *client)
{
    if (session.vault)
        history_log_changes(send_events, client_hold(client));
    else
        send_events(client_hold(client));
}

/* A cut, so that half a video does not pass for all of it. */
static void on_recording_sent(bool whole, void *client)
{
    if (!whole)
        client_cut(client, NULL);
    client_release(client);
}

static void send_recording(struct message *reply, const struct failure *failure, void *user)
{
    struct client *client = user;
    int video = client->call && session.record
                    ? record_video(session.record, on_recording_sent, client)
                    : -ESHUTDOWN;

    client_reply_stream(client, video, json_pack("{s:s}", "type", "video/webm"));
    if (video < 0)
        client_release(client);
}

void history_recording(struct client *client)
{
    channel_call(session.viewer->channel, "flush", MESSAGE(NULL), send_recording,
                 client_hold(client));
}
