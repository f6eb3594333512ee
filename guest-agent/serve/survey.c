#include "guest-agent/serve/survey.h"

#include "common/clock.h"
#include "common/fields.h"
#include "guest-agent/chromium/cdp/active.h"
#include "guest-agent/chromium/browser.h"
#include "guest-agent/chromium/events/downloads.h"
#include "guest-agent/chromium/read/prompt.h"
#include "guest-agent/desktop/events.h"
#include "guest-agent/desktop/stacking.h"
#include "guest-agent/desktop/windows.h"

enum {
    ASK_MS = 200
};

static json_t *known_tabs; /* their addresses, by their short ids */
static GHashTable *known_windows;
static unsigned known_changes;

static json_t *list_tabs(void)
{
    json_t *tabs = json_object();

    for (const GList *link = tabs_all(); link; link = link->next) {
        const Tab *tab = link->data;
        g_autofree char *id = g_strndup(tab->id, TAB_ID_SHOWN);

        json_object_set_new(tabs, id, json_string(tab->url));
    }
    return tabs;
}

/* Those of `tabs` that are not in `others`. */
static void report_tabs(json_t *tabs, const json_t *others, const char *state)
{
    const char *id = NULL;
    json_t *url = NULL;

    json_object_foreach (tabs, id, url)
        if (!json_object_get(others, id))
            events_report(
                json_pack("{ss ss ss sO}", "type", "tab", "state", state, "tab", id, "url", url));
}

static bool has_new_tab(void)
{
    for (const GList *link = tabs_all(); link; link = link->next)
        if (!json_object_getn(known_tabs, ((Tab *)link->data)->id, TAB_ID_SHOWN))
            return true;
    return false;
}

static void survey_tabs(void)
{
    if (has_new_tab())
        tabs_update(clock_ms() + ASK_MS);

    json_auto_t *before = known_tabs;
    known_tabs = list_tabs();
    report_tabs(before, known_tabs, "closed");
    report_tabs(known_tabs, before, "opened");
}

static void survey_windows(void)
{
    g_autoptr(GArray) windows = stacking_list_all();
    g_autoptr(GHashTable) before = known_windows;

    known_changes = windows_count_changes();
    known_windows = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < windows->len; i++) {
        const struct window *window = &g_array_index(windows, struct window, i);

        g_hash_table_add(known_windows, GSIZE_TO_POINTER(window->id));
        if (before && !g_hash_table_contains(before, GSIZE_TO_POINTER(window->id)))
            events_report(json_pack("{ssss}", "type",
                                    window->kind == WINDOW_PICKER ? "picker" : "window", "title",
                                    window->title));
    }
}

void survey_start(void)
{
    json_decref(known_tabs);
    known_tabs = list_tabs();
    g_clear_pointer(&known_windows, g_hash_table_unref);
    survey_windows();
}

void survey_take(void)
{
    survey_tabs();
    if (known_changes != windows_count_changes())
        survey_windows();
    downloads_report_unfinished();
}

void survey_prompt(void)
{
    int64_t deadline = clock_ms() + ASK_MS;
    g_autoptr(Tab) tab =
        browser_is_open() && windows_browser_has_focus() ? active_hold(deadline) : NULL;
    g_autoptr(Target) page = tab && !tab->leaving ? target_hold(tab->page) : NULL;

    if (page && prompt_is_open(page, deadline))
        events_report(json_pack("{ss}", "type", "prompt"));
}
