#include "guest-agent/chromium/storage.h"

#include "common/clock.h"
#include "common/fields.h"

enum {
    MAX_RECENT_ORIGINS = 32,
    /* Chromium has written an origin's changes by this long after its last page went. */
    RECENT_MS = 15 * 1000,
    FRAME_MS = 2000,
};

#define READ_ITEMS(area) "JSON.stringify(Object.keys(" area ").map(k => [k, " area ".getItem(k)]))"

/* A page that is in no window, and whose every request we answer ourselves with nothing. It
 * reaches an origin's storage without the origin's server hearing of it. */
struct visitor {
    char *id, *session;
};

static GList *visitors;
static json_t *recent; /* origins that a top frame left, to when */

static bool is_web(const char *origin)
{
    return origin && (g_str_has_prefix(origin, "http://") || g_str_has_prefix(origin, "https://"));
}

void storage_note_leaving(const char *origin)
{
    recent = recent ?: json_object();
    if (!is_web(origin))
        return;
    json_object_del(recent, origin);
    json_object_set_new(recent, origin, json_integer(clock_ms()));
    if (json_object_size(recent) > MAX_RECENT_ORIGINS)
        json_object_del(recent, json_object_iter_key(json_object_iter(recent)));
}

void storage_on_visitor_event(const char *session, const char *method, json_t *params)
{
    for (GList *link = visitors; link; link = link->next) {
        struct visitor *visitor = link->data;

        if (is(session, visitor->session) && is(method, "Fetch.requestPaused"))
            devtools_send(session, "Fetch.fulfillRequest",
                          json_pack("{sO* si s[{ssss}] ss}", "requestId", DIG(params, "requestId"),
                                    "responseCode", 200, "responseHeaders", "name", "Content-Type",
                                    "value", "text/html", "body", ""));
    }
}

static bool open_visitor(struct visitor *visitor, int64_t deadline)
{
    json_auto_t *made = devtools_ask(
        NULL, "Target.createTarget",
        json_pack("{ss sb sb}", "url", "about:blank", "hidden", true, "background", true),
        deadline);

    visitor->id = g_strdup(get_text(made, "targetId") ?: "");

    json_auto_t *attached =
        devtools_ask(NULL, "Target.attachToTarget",
                     json_pack("{ss sb}", "targetId", visitor->id, "flatten", true), deadline);

    visitor->session = g_strdup(get_text(attached, "sessionId"));
    visitors = g_list_prepend(visitors, visitor);
    if (!visitor->session)
        return false;
    devtools_send(visitor->session, "Network.enable", NULL);
    devtools_send(visitor->session, "Network.setBypassServiceWorker",
                  json_pack("{sb}", "bypass", true));

    json_auto_t *enabled = devtools_ask(visitor->session, "Fetch.enable", NULL, deadline);
    return enabled;
}

static void close_visitor(struct visitor *visitor)
{
    if (visitor->id)
        devtools_send(NULL, "Target.closeTarget", json_pack("{ss}", "targetId", visitor->id));
    visitors = g_list_remove(visitors, visitor);
    g_free(visitor->id);
    g_free(visitor->session);
}

static json_t *visit(struct visitor *visitor, const char *origin, const char *expression,
                     int64_t deadline)
{
    if (!is_web(origin) || (!visitor->id && !open_visitor(visitor, deadline)) || !visitor->session)
        return NULL;

    json_auto_t *went =
        devtools_ask(visitor->session, "Page.navigate", json_pack("{ss}", "url", origin), deadline);
    if (!went || DIG(went, "errorText"))
        return NULL;

    json_auto_t *reply = devtools_ask(visitor->session, "Runtime.evaluate",
                                      json_pack("{ss}", "expression", expression), deadline);
    return DIG(reply, "exceptionDetails") ? NULL : json_incref(DIG(reply, "result", "value"));
}

static void read_frame(json_t *origins, Target *target, const char *frame, const char *origin,
                       const char *expression, int64_t deadline)
{
    if (!is_web(origin) || json_object_get(origins, origin))
        return;

    g_autofree char *name = g_strdup(origin);
    json_auto_t *items =
        target_evaluate(target, frame, expression, MIN(deadline, clock_ms() + FRAME_MS));

    if (json_is_string(items) && !target->gone)
        json_object_set(origins, name, items);
}

/* Frames of other sites are passed over: their storage is partitioned by the site on top. */
static void read_tab(json_t *origins, const Tab *tab, const char *expression, int64_t deadline)
{
    g_autoptr(Target) page = target_hold(tab->page);
    json_auto_t *frames = json_object();
    GHashTableIter iterator;
    void *key = NULL;
    void *value = NULL;
    const char *frame = NULL;
    json_t *origin = NULL;

    if (!page)
        return;
    json_object_set_new(frames, page->frame, json_string(page->origin ?: ""));
    g_hash_table_iter_init(&iterator, page->frames);
    while (g_hash_table_iter_next(&iterator, &key, &value))
        json_object_set_new(frames, key, json_string(value));
    json_object_foreach (frames, frame, origin)
        read_frame(origins, page, frame, json_string_value(origin), expression, deadline);
}

json_t *storage_read_session(const Tab *tab, int64_t deadline)
{
    json_t *origins = json_object();

    read_tab(origins, tab, READ_ITEMS("sessionStorage"), deadline);
    return origins;
}

json_t *storage_read_local(int64_t deadline)
{
    g_autolist(Tab) tabs = tabs_hold_all();
    json_t *origins = json_object();
    struct visitor visitor = { 0 };
    const char *origin = NULL;
    json_t *left = NULL;

    for (GList *link = tabs; link; link = link->next)
        read_tab(origins, link->data, READ_ITEMS("localStorage"), deadline);

    json_auto_t *lately = json_copy(recent);
    json_object_foreach (lately, origin, left) {
        if (json_object_get(origins, origin) || clock_ms() - json_integer_value(left) > RECENT_MS)
            continue;

        json_t *items = visit(&visitor, origin, READ_ITEMS("localStorage"), deadline);
        if (items)
            json_object_set_new(origins, origin, items);
    }
    close_visitor(&visitor);
    return origins;
}

/* A script that replaces `area` with what `origins` has for the document's origin, if anything. */
static char *write_script(const char *area, json_t *origins)
{
    g_autofree char *literal = json_dumps(origins, JSON_COMPACT | JSON_ENSURE_ASCII);

    return g_strdup_printf(
        "((area, items) => {"
        "  if (!items) return;"
        "  area.clear();"
        "  for (const [key, value] of JSON.parse(items)) area.setItem(key, value);"
        "})(%s, %s[location.origin])",
        area, literal);
}

void storage_write_local(json_t *origins, int64_t deadline)
{
    struct visitor visitor = { 0 };
    const char *origin = NULL;
    json_t *items = NULL;

    json_object_foreach (origins, origin, items) {
        json_auto_t *one = json_pack("{sO}", origin, items);
        g_autofree char *script = write_script("localStorage", one);

        json_decref(visit(&visitor, origin, script, deadline));
        storage_note_leaving(origin);
    }
    close_visitor(&visitor);
}

json_t *storage_seed_session(Target *page, json_t *origins, int64_t deadline)
{
    if (json_object_size(origins) == 0)
        return NULL;

    g_autofree char *write = write_script("sessionStorage", origins);
    g_autofree char *script =
        g_strconcat("try { if (!sessionStorage.length) ", write, " } catch {}", NULL);

    return target_ask(page, "Page.addScriptToEvaluateOnNewDocument",
                      json_pack("{ssss}", "source", script, "worldName", TARGET_WORLD), deadline);
}

void storage_stop_seeding(const Target *page, json_t *seeding)
{
    if (seeding)
        devtools_send(page->session, "Page.removeScriptToEvaluateOnNewDocument",
                      json_incref(seeding));
}
