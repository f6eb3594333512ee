#include "guest-agent/browser/traffic.h"

#include <string.h>

#include "common/clock.h"
#include "common/fields.h"
#include "common/text.h"
#include "guest-agent/browser/console.h"
#include "guest-agent/chromium/workers.h"

enum {
    MAX_REQUESTS = 4096,
    MAX_URL_BYTES = 2048,
    FAR_MS = 60 * 1000,
    /* An answer of no stated length that goes on for longer than this is taken for a stream. */
    STREAM_MS = 1000,
    /* A script that asks one address more often than this, one request after another, polls. */
    MAX_REPEATS = 3,
    /* A long poll lasts this long at least, and is renewed this soon after its end. */
    LONG_POLL_MS = 500,
    RENEWAL_MS = 100,
};

struct request {
    Target *target;
    char *method, *url, *address, *loader;
    char *worker;  /* its session, if a worker asks */
    bool is_page;  /* the document of a tab's top frame */
    bool scripted; /* fetch or XMLHttpRequest */
    bool holds;    /* the batch waits for it */
    bool answered, reported;
    int64_t began_ms;
    int64_t stream_ms; /* when it stops holding though it has not ended, or 0 */
};

static GHashTable *requests; /* by id */
static GHashTable *repeats;  /* addresses, to how often scripts asked since the actions ended */
static GList *navigating;    /* held tabs that began to load in this batch */
static bool acting;
static int64_t busy_ms;
static char *poll_address;
static int64_t poll_ended_ms;

static void free_request(void *data)
{
    struct request *request = data;

    if (request->holds)
        busy_ms = MAX(busy_ms, MIN(clock_ms(), request->stream_ms ?: INT64_MAX));
    target_release(request->target);
    g_free(request->method);
    g_free(request->url);
    g_free(request->address);
    g_free(request->loader);
    g_free(request->worker);
    g_free(request);
}

static void prepare(void)
{
    if (requests)
        return;
    requests = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_request);
    repeats = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

static gboolean has_address(void *id, void *request, void *address)
{
    return is(address, ((struct request *)request)->address);
}

static bool is_polling(const struct request *request)
{
    if (is(poll_address, request->address) && clock_ms() - poll_ended_ms < RENEWAL_MS)
        return true;
    if (acting)
        return false;

    int count = GPOINTER_TO_INT(g_hash_table_lookup(repeats, request->address));

    if (!g_hash_table_find(requests, has_address, request->address))
        count++;
    if (g_hash_table_size(repeats) >= MAX_REQUESTS)
        g_hash_table_remove_all(repeats);
    g_hash_table_insert(repeats, g_strdup(request->address), GINT_TO_POINTER(count));
    return count > MAX_REPEATS;
}

static void on_request(Target *target, const char *worker, const char *id, json_t *params)
{
    static const char *const awaited[] = {
        "Document", "Stylesheet", "Image", "Font", "Script", "XHR", "Fetch", NULL,
    };
    const char *type = get_text(params, "type") ?: "";
    const char *url = get_text(DIG(params, "request"), "url") ?: "";
    const struct request *redirected = g_hash_table_lookup(requests, id);

    /* A worker's own script has no loader. Its end is not told if the worker is shared. */
    if (!g_str_has_prefix(url, "http") || (!worker && !*(get_text(params, "loaderId") ?: "")) ||
        g_hash_table_size(requests) >= MAX_REQUESTS)
        return;

    struct request *request = g_new0(struct request, 1);
    request->target = target_hold(target);
    request->method = g_strdup(get_text(DIG(params, "request"), "method") ?: "GET");
    request->url = text_cut(url, MAX_URL_BYTES);
    request->address = g_strndup(request->url, strcspn(request->url, "?#"));
    request->began_ms = clock_ms();
    request->loader = g_strdup(get_text(params, "loaderId"));
    request->worker = g_strdup(worker);
    request->is_page =
        is(type, "Document") && !target->parent && is(get_text(params, "frameId"), target->frame);
    request->scripted = is(type, "XHR") || is(type, "Fetch");
    request->holds =
        redirected ? redirected->holds
                   : g_strv_contains(awaited, type) && !(request->scripted && is_polling(request));
    if (request->is_page)
        g_clear_pointer(&target->tab->load_error, g_free);
    g_hash_table_insert(requests, g_strdup(id), request);
}

static void report(struct request *request, int64_t status, const char *error)
{
    if (request->is_page && error && !request->target->tab->load_error)
        request->target->tab->load_error = g_strdup(error);
    /* The browser asks every site for an icon, whether or not the page names one. */
    if (!request->reported && !g_str_has_suffix(request->url, "/favicon.ico"))
        console_note_request(request->target->tab, request->method, request->url, status, error);
    request->reported = true;
}

static const char *header_of(json_t *response, const char *wanted)
{
    const char *name = NULL;
    json_t *value = NULL;

    json_object_foreach (DIG(response, "headers"), name, value)
        if (g_ascii_strcasecmp(name, wanted) == 0)
            return json_string_value(value);
    return NULL;
}

static void on_response(struct request *request, json_t *response)
{
    const char *type = get_text(response, "mimeType") ?: "";
    int64_t status = get_int(response, "status");

    request->answered = true;
    if (is(type, "text/event-stream") || g_str_has_prefix(type, "multipart/x-mixed"))
        request->stream_ms = clock_ms();
    else if (!header_of(response, "Content-Length"))
        request->stream_ms = clock_ms() + STREAM_MS;
    /* These headers mark the answers that egress makes itself. */
    if (status >= 400)
        report(request, status,
               header_of(response, "Mayfly-Refused") ?: header_of(response, "Mayfly-Failed"));
}

static void on_end(const char *id, struct request *request, json_t *params)
{
    const char *error = get_text(params, "errorText");

    if (error && !get_bool(params, "canceled"))
        report(request, 0, get_text(DIG(params, "corsErrorStatus"), "corsError") ?: error);
    if (request->scripted && !request->holds && clock_ms() - request->began_ms >= LONG_POLL_MS) {
        g_free(poll_address);
        poll_address = g_strdup(request->address);
        poll_ended_ms = clock_ms();
    }
    g_hash_table_remove(requests, id);
}

/* A document that goes takes its requests with it, without a word. */
static gboolean is_orphan(void *id, void *value, void *frame)
{
    const struct request *request = value;
    bool is_next_page = request->is_page && !request->answered; /* the browser's, which goes on */

    return request->target->gone || request->target->crashed ||
           (request->worker && !workers_find_owner(request->worker)) ||
           (frame && !is_next_page && is(get_text(frame, "id"), request->target->frame) &&
            !is(get_text(frame, "loaderId"), request->loader));
}

static void on_loading(Tab *tab, bool started)
{
    bool known = g_list_find(navigating, tab);

    if (started && !known) {
        navigating = g_list_prepend(navigating, tab_hold(tab));
    } else if (!started && known) {
        navigating = g_list_remove(navigating, tab);
        tab_release(tab);
        busy_ms = clock_ms();
    }
}

void traffic_on_event(Target *target, const char *worker, const char *method, json_t *params)
{
    const char *id = get_text(params, "requestId") ?: "";
    bool top = !target->parent && is(get_text(params, "frameId"), target->frame);

    prepare();

    struct request *request = g_hash_table_lookup(requests, id);
    if (is(method, "Network.requestWillBeSent"))
        on_request(target, worker, id, params);
    else if (request && is(method, "Network.responseReceived"))
        on_response(request, DIG(params, "response"));
    else if (request &&
             (is(method, "Network.loadingFinished") || is(method, "Network.loadingFailed")))
        on_end(id, request, params);
    else if (is(method, "Page.frameNavigated"))
        g_hash_table_foreach_remove(requests, is_orphan, DIG(params, "frame"));
    else if (top && is(method, "Page.frameStartedLoading"))
        on_loading(target->tab, true);
    else if (top && is(method, "Page.frameStoppedLoading"))
        on_loading(target->tab, false);
}

static void release_hold(void *id, void *request, void *user)
{
    ((struct request *)request)->holds = false;
}

void traffic_begin(void)
{
    prepare();
    g_hash_table_foreach(requests, release_hold, NULL);
    g_clear_list(&navigating, (GDestroyNotify)tab_release);
    busy_ms = 0;
    acting = true;
}

void traffic_end_actions(void)
{
    prepare();
    acting = false;
    g_hash_table_remove_all(repeats);
}

int64_t traffic_busy_until(void)
{
    GHashTableIter iterator;
    struct request *request = NULL;

    prepare();
    g_hash_table_foreach_remove(requests, is_orphan, NULL);

    int64_t until = busy_ms;
    for (GList *link = navigating; link; link = link->next)
        if (target_is_running(((Tab *)link->data)->page))
            return clock_ms() + FAR_MS;
    g_hash_table_iter_init(&iterator, requests);
    while (g_hash_table_iter_next(&iterator, NULL, (void **)&request)) {
        if (!request->holds || !target_is_running(request->target))
            continue;
        if (!request->stream_ms)
            return clock_ms() + FAR_MS;
        until = MAX(until, request->stream_ms);
    }
    return until;
}
