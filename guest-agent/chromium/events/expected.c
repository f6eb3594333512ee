#include "guest-agent/chromium/events/expected.h"

#include "common/clock.h"
#include "common/fields.h"
#include "guest-agent/chromium/cdp/tabs.h"
#include "guest-agent/desktop/stacking.h"
#include "guest-agent/desktop/windows.h"

/* The browser may refuse any of them without a word. */
enum {
    NAVIGATION_MS = 500,
    WINDOW_MS = 2000,
    PICKER_MS = 5000,
};

static int64_t navigation_due, window_due, picker_due;
static char *navigating_frame;
static unsigned windows_opened;
static GList *earlier_tabs; /* held */

static void arrive(int64_t *due)
{
    *due = MIN(*due, clock_ms());
}

static void on_window_open(json_t *params)
{
    if (!get_bool(params, "userGesture"))
        return;
    g_list_free_full(earlier_tabs, (GDestroyNotify)tab_release);
    earlier_tabs = tabs_hold_all();
    window_due = clock_ms() + WINDOW_MS;
    windows_opened++;
}

void expected_on_event(const Target *target, const char *method, json_t *params)
{
    const char *frame = get_text(params, "frameId");

    if (is(method, "Page.frameRequestedNavigation") &&
        is(get_text(params, "disposition"), "currentTab")) {
        g_free(navigating_frame);
        navigating_frame = g_strdup(frame);
        navigation_due = clock_ms() + NAVIGATION_MS;
    } else if (is(method, "Page.windowOpen")) {
        on_window_open(params);
    } else if (is(method, "Page.fileChooserOpened") && !target->intercepts_chooser) {
        picker_due = clock_ms() + PICKER_MS;
    } else if (frame && is(frame, navigating_frame) &&
               (is(method, "Network.requestWillBeSent")
                    ? is(get_text(params, "type"), "Document")
                    : g_strv_contains(NAMES("Page.frameStoppedLoading", "Page.frameDetached",
                                            "Page.navigatedWithinDocument",
                                            "Page.downloadWillBegin"),
                                      method))) {
        arrive(&navigation_due);
    }
}

/* A new tab is empty for a moment before it begins to load. */
static bool has_new_tab(void)
{
    for (const GList *link = tabs_all(); link; link = link->next) {
        const Tab *tab = link->data;

        if (!g_list_find(earlier_tabs, tab) && tab->page && (tab->loading || tab->stops > 0))
            return true;
    }
    return false;
}

int64_t expected_until(void)
{
    if (window_due > clock_ms() && has_new_tab())
        arrive(&window_due);
    if (picker_due > clock_ms() && stacking_has(WINDOW_PICKER) && !windows_browser_has_focus())
        arrive(&picker_due);
    return MAX(navigation_due, MAX(window_due, picker_due));
}

unsigned expected_count_windows(void)
{
    return windows_opened;
}
