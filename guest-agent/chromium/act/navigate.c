#include "guest-agent/chromium/act/navigate.h"

#include <string.h>

#include "common/clock.h"
#include "common/fields.h"
#include "guest-agent/chromium/cdp/active.h"
#include "guest-agent/desktop/task.h"

enum {
    ANSWER_MS = 30 * 1000,
    LOAD_MS = 5000,
    HANG_MS = 2000,
    FOCUS_TRIES = 3,
};

static const char *remedy_for(const char *error)
{
    if (strstr(error, "TUNNEL") || strstr(error, "PROXY"))
        return "Check that the session's network rules allow the host, and that its server runs";
    if (strstr(error, "CERT") || strstr(error, "SSL"))
        return "The site's certificate or TLS settings are not trusted; a company's CA goes in "
               "`mayfly serve --ca`";
    if (strstr(error, "INVALID_AUTH"))
        return "The site asks for a name and password: type them into its dialog";
    if (strstr(error, "ABORTED"))
        return "The answer held no page, or another navigation took its place";
    if (strstr(error, "UNSAFE_PORT"))
        return "Browsers refuse this port: serve the page on another";
    return "Check the URL, and that its server runs";
}

static int refuse_load(const char *where, const char *error, struct failure *failure)
{
    /* What egress says is whole sentences, with the remedy. */
    if (g_str_has_suffix(error, "."))
        return refuse(failure, 502, "navigation_failed", "cannot load %.300s: %s", where, error);
    return refuse(failure, 502, "navigation_failed", "cannot load %.300s: %.300s. %s", where, error,
                  remedy_for(error));
}

static Command *begin_history(Target *page, const char *where, struct failure *failure)
{
    json_auto_t *history =
        devtools_ask(page->session, "Page.getNavigationHistory", NULL, clock_ms() + LOAD_MS);
    int64_t index = get_int(history, "currentIndex") + (is(where, "back") ? -1 : 1);
    json_t *entry = index < 0 ? NULL : json_array_get(DIG(history, "entries"), (size_t)index);

    if (entry)
        return devtools_begin(page->session, "Page.navigateToHistoryEntry",
                              json_pack("{sI}", "entryId", get_int(entry, "id")));
    if (history)
        failure_set(failure, 409, "no_history",
                    "this tab has no page to go %s to: navigate to a URL instead", where);
    else
        target_refuse(page, failure);
    return NULL;
}

static Command *begin(Target *page, const char *where, struct failure *failure)
{
    if (is(where, "back") || is(where, "forward"))
        return begin_history(page, where, failure);
    if (is(where, "reload"))
        return devtools_begin(page->session, "Page.reload", NULL);
    return devtools_begin(page->session, "Page.navigate", json_pack("{ss}", "url", where));
}

static bool asks_to_stay(const Tab *tab)
{
    return is(get_text(tab->dialog, "type"), "beforeunload");
}

static bool hangs(Target *page)
{
    json_auto_t *answer = target_ask(page, "Page.getFrameTree", NULL, clock_ms() + HANG_MS);

    return !answer && target_is_running(page) && !page->tab->leaving && !task_is_over(TASK_FOREVER);
}

/* The next page of the same site needs the process that a runaway script is holding. */
static void end_hang(Target *page)
{
    if (page->tab->leaving || !hangs(page))
        return;
    devtools_send(page->session, "Runtime.terminateExecution", NULL);
    if (!hangs(page))
        return;
    devtools_send(page->session, "Page.crash", NULL);
    TASK_UNTIL(!target_is_running(page), clock_ms() + LOAD_MS);
}

/* `before` is the approval that held the navigation which this one replaces, if any. */
static bool is_stopped(const Target *page, const char *before)
{
    const Tab *tab = page->tab;

    return page->gone || asks_to_stay(tab) || (tab->held_by && !is(before, tab->held_by));
}

int navigate_tab(Tab *tab, const char *where, struct failure *failure)
{
    g_autoptr(Target) page = target_hold(tab->page);
    int64_t deadline = clock_ms() + ANSWER_MS;

    if (!page || asks_to_stay(tab))
        return target_refuse(page, failure);
    if (tab->dialog)
        devtools_send(page->session, "Page.handleJavaScriptDialog",
                      json_pack("{sb}", "accept", false));
    /* A new tab's renderer must have taken Page.enable, or it commits without telling us. */
    if (tab->commits == 0 && !tab->leaving)
        json_decref(target_ask(page, "Page.getFrameTree", NULL, clock_ms() + HANG_MS));
    g_clear_pointer(&tab->load_error, g_free);

    g_autofree char *held_by = g_strdup(tab->held_by);
    unsigned commits = tab->commits;
    g_autoptr(Command) command = begin(page, where, failure);
    if (!command)
        return -EINVAL;
    TASK_UNTIL(command->done || is_stopped(page, held_by), deadline);
    if (command->done && !command->result)
        return refuse_load(where, "the browser does not accept it", failure);
    if (get_bool(command->result, "isDownload"))
        return 0;

    /* A navigation that ends in no page, as after status 204, stops without a commit. */
    const char *error = get_text(command->result, "errorText");
    unsigned stops = tab->stops;
    const char *loader = get_text(command->result, "loaderId");

    /* A commit so far may have been of a navigation that was already under way. */
    if (loader && !is(tab->loader, loader)) {
        commits = tab->commits;
        /* That one's commit and stop may also be still to come. Ours has its answer, and follows.
         */
        if (!is(error, "net::ERR_ABORTED"))
            TASK_UNTIL(is(tab->loader, loader) || is_stopped(page, held_by), clock_ms() + HANG_MS);
    }

    bool ended =
        is(error, "net::ERR_ABORTED") ||
        TASK_UNTIL(tab->commits != commits || tab->stops != stops || is_stopped(page, held_by),
                   deadline);

    if (is_stopped(page, held_by))
        return target_refuse(page, failure);
    if (!ended) {
        /* Or the page would arrive in the middle of some later action. */
        devtools_send(page->session, "Page.stopLoading", NULL);
        return refuse(failure, 504, "navigation_timeout",
                      "%.300s did not answer in %d s. Check its server, then navigate again", where,
                      ANSWER_MS / 1000);
    }
    TASK_UNTIL(!tab->loading || !target_is_running(page), clock_ms() + LOAD_MS);
    if (tab->load_error || (error && *error))
        return refuse_load(where, tab->load_error ?: error, failure);
    return 0;
}

void navigate_focus(Tab *tab)
{
    /* A field with autofocus gets the keyboard only as a frame is drawn. */
    static const char has_keyboard[] =
        TARGET_AFTER_FRAME ".then(frame => document.hidden || !!frame && document.hasFocus())";
    g_autoptr(Target) page = target_hold(tab->page);
    int64_t deadline = clock_ms() + LOAD_MS;

    /* On a busy machine the frame can be late, and so can a key that calls the address bar. */
    for (int tries = 0; page && tries < FOCUS_TRIES; tries++) {
        json_decref(target_ask(page, "Page.bringToFront", NULL, deadline));

        json_auto_t *ready = target_evaluate(page, page->frame, has_keyboard, deadline);
        if (!json_is_false(ready)) {
            tab->doubts_focus = false;
            return;
        }
    }
}

int navigate_active(const char *where, struct failure *failure)
{
    g_autoptr(Tab) tab = active_require(failure);
    g_autoptr(Target) page = tab ? target_hold(tab->page) : NULL;

    if (!page)
        return -EINVAL;
    end_hang(page);

    int r = navigate_tab(tab, where, failure);

    navigate_focus(tab);
    return r;
}
