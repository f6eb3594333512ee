#include "guest-agent/chromium/state.h"

#include <string.h>

#include "common/clock.h"
#include "common/fields.h"
#include "guest-agent/chromium/act/navigate.h"
#include "guest-agent/chromium/cdp/active.h"
#include "guest-agent/chromium/paint.h"
#include "guest-agent/chromium/profile.h"
#include "guest-agent/chromium/storage.h"
#include "guest-agent/desktop/task.h"

enum {
    VERSION = 1,
    MAX_TABS = 100,
    START_MS = 60 * 1000, /* the first tab waits for the browser itself */
    STEP_MS = 30 * 1000,
};

json_t *state_read_cookies(int64_t deadline)
{
    json_auto_t *reply = devtools_ask(NULL, "Storage.getCookies", NULL, deadline);

    return json_incref(DIG(reply, "cookies"));
}

static json_t *describe_tab(const Tab *tab, const Tab *active)
{
    return json_pack("{ss sb}", "url", tab->url, "active", tab == active);
}

json_t *state_list_tabs(const Tab *active)
{
    json_t *list = json_array();

    for (const GList *link = tabs_all(); link; link = link->next)
        json_array_append_new(list, describe_tab(link->data, active));
    return list;
}

static json_t *read_state(const Tab *active)
{
    int64_t deadline = clock_ms() + STEP_MS;
    g_autolist(Tab) tabs = tabs_hold_all();
    json_t *list = json_array();

    for (GList *link = tabs; link; link = link->next) {
        json_t *entry = describe_tab(link->data, active);

        json_object_set_new(entry, "session", storage_read_session(link->data, deadline));
        json_array_append_new(list, entry);
    }

    json_t *local = storage_read_local(deadline);
    return json_pack("{si so so so}", "version", VERSION, "tabs", list, "local", local, "cookies",
                     state_read_cookies(deadline));
}

void state_serve(struct call *call, struct message *request)
{
    struct failure failure;
    g_autoptr(Tab) active = active_require(&failure);

    if (!active) {
        call_fail(call, &failure);
        return;
    }

    json_auto_t *state = read_state(active);
    g_autofree char *text = json_dumps(state, JSON_COMPACT);
    size_t size = text ? strlen(text) : 0;

    if (!text)
        call_refuse(call, 503, "browser_busy", "the browser does not answer: try again");
    else if (size > WIRE_MAX_BLOB)
        call_refuse(call, 413, "too_large",
                    "the browser's cookies and storage exceed %d MiB: close some tabs",
                    WIRE_MAX_BLOB >> 20);
    else
        call_reply(call, MESSAGE(NULL, g_bytes_new_take(g_steal_pointer(&text), size)));
}

json_t *state_parse(GBytes *bytes, struct failure *failure)
{
    json_auto_t *state =
        json_loadb(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), 0, NULL);

    if (get_int(state, "version") == VERSION)
        return json_incref(state);
    failure_set(failure, 400, "bad_state",
                "the saved state's browser part is damaged or from a newer Mayfly: save it again, "
                "or upgrade");
    return NULL;
}

/* One by one, since the browser refuses a whole list for one cookie that it dislikes. */
static void write_cookies(json_t *cookies, int64_t deadline)
{
    size_t i = 0;
    json_t *cookie = NULL;

    if (!cookies)
        return;
    json_decref(devtools_ask(NULL, "Storage.clearCookies", NULL, deadline));
    json_array_foreach (cookies, i, cookie) {
        json_t *copy = json_copy(cookie);

        if (get_bool(cookie, "session"))
            json_object_del(copy, "expires");
        devtools_send(NULL, "Storage.setCookies", json_pack("{s[o]}", "cookies", copy));
    }
    json_decref(state_read_cookies(deadline));
}

/* The tab starts blank, so that we are listening before its page's first request. */
static Target *open_blank(void)
{
    int64_t deadline = clock_ms() + START_MS;
    json_auto_t *made = devtools_ask(NULL, "Target.createTarget",
                                     json_pack("{ss}", "url", "about:blank"), deadline);
    const char *id = get_text(made, "targetId");

    if (id)
        TASK_UNTIL(tabs_find_frame(id) || !devtools_is_connected(), deadline);
    return target_hold(tabs_find_frame(id));
}

static bool is_on_web(const json_t *entry)
{
    const char *url = get_text(entry, "url") ?: "";

    return g_ascii_strncasecmp(url, "http://", 7) == 0 ||
           g_ascii_strncasecmp(url, "https://", 8) == 0;
}

static void load(Target *page, json_t *entry, char **page_error)
{
    struct failure failure;

    if (!is_on_web(entry))
        return;

    json_auto_t *seeding = storage_seed_session(page, DIG(entry, "session"), clock_ms() + STEP_MS);
    if (navigate_tab(page->tab, get_text(entry, "url"), &failure) < 0 && page_error)
        *page_error = g_strdup(failure.message);
    storage_stop_seeding(page, seeding);
    devtools_send(page->session, "Page.resetNavigationHistory", NULL);
}

struct background {
    Target *page;
    json_t *entry;
};

static void load_in_background(void *user)
{
    g_autofree struct background *work = user;

    load(work->page, work->entry, NULL);
    target_release(work->page);
    json_decref(work->entry);
}

static size_t find_active(json_t *entries)
{
    for (size_t i = 0; i < MIN(json_array_size(entries), MAX_TABS); i++)
        if (get_bool(json_array_get(entries, i), "active"))
            return i;
    return 0;
}

static void show(Target *front, json_t *entry, char **page_error)
{
    g_autoptr(Command) expectation = is_on_web(entry) ? paint_expect(front) : NULL;

    load(front, entry, page_error);
    /* From the address bar. A field with autofocus gets the keyboard as the page is painted. */
    if (get_text(entry, "url"))
        devtools_send(front->session, "Page.bringToFront", NULL);
    paint_await(front, expectation);
}

int state_visit(const char *url, char **page_error, struct failure *failure)
{
    json_auto_t *entry = json_pack("{ss}", "url", url);
    g_autoptr(Tab) tab = active_require(failure);
    g_autoptr(Target) page = tab ? target_hold(tab->page) : NULL;

    if (!page)
        return -EINVAL;
    show(page, entry, page_error);
    tab_release(active_refresh(clock_ms() + STEP_MS));
    return 0;
}

int state_restore(json_t *state, const char *home, char **page_error)
{
    json_auto_t *entries = json_array_size(DIG(state, "tabs")) > 0
                               ? json_incref(DIG(state, "tabs"))
                               : json_pack("[{ss*}]", "url", home);
    size_t active = find_active(entries);
    g_autoptr(GPtrArray) pages = g_ptr_array_new_with_free_func((GDestroyNotify)target_release);

    for (size_t i = 0; i < MIN(json_array_size(entries), MAX_TABS); i++) {
        g_ptr_array_add(pages, open_blank());
        if (!pages->pdata[i])
            return -EPIPE;
    }
    if (!profile_is_in_use())
        return -EPERM;
    write_cookies(DIG(state, "cookies"), clock_ms() + STEP_MS);
    /* Only now: the browser makes no hidden page while it has no tab. */
    storage_write_local(DIG(state, "local"), clock_ms() + STEP_MS);
    for (size_t i = 0; i < pages->len; i++) {
        if (i == active)
            continue;

        struct background work = { target_hold(pages->pdata[i]),
                                   json_incref(json_array_get(entries, i)) };
        task_start(load_in_background, g_memdup2(&work, sizeof(work)));
    }

    Target *front = pages->pdata[active];
    if (json_array_size(entries) > 1)
        navigate_focus(front->tab);
    show(front, json_array_get(entries, active), page_error);
    return 0;
}
