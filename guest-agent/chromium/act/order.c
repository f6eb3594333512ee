#include "guest-agent/chromium/act/order.h"

#include "common/clock.h"
#include "common/fields.h"
#include "guest-agent/chromium/cdp/active.h"
#include "guest-agent/chromium/cdp/phase.h"
#include "guest-agent/chromium/events/expected.h"
#include "guest-agent/chromium/events/sockets.h"
#include "guest-agent/chromium/events/traffic.h"
#include "guest-agent/desktop/task.h"

enum {
    NAVIGATION_MS = 30 * 1000,
    REQUEST_MS = 5000,
    FOCUS_MS = 2000,
    /* A page often answers one request with the next. */
    MAX_ROUNDS = 3,
};

static int64_t caught_up_ms; /* the page has drawn all that ended before this */
static unsigned windows_seen;

void order_begin(void)
{
    caught_up_ms = clock_ms();
    windows_seen = expected_count_windows();
}

static int64_t busy_until(void)
{
    return MAX(MAX(traffic_needed_until(), expected_until()),
               MAX(sockets_answer_due(), sockets_answered_at()));
}

static void await_moment(int64_t (*moment)(void), int64_t deadline)
{
    while (moment() > clock_ms() && !task_is_over(deadline))
        task_wait(MIN(moment(), deadline));
}

/* A new window's page gets the keyboard, and gives it to its field, only as it is drawn. */
static void await_frame(bool needs_keyboard)
{
    int64_t deadline = clock_ms() + FOCUS_MS;

    do {
        g_autoptr(Tab) tab = active_hold(deadline);
        g_autoptr(Target) page = tab && !tab->leaving ? target_hold(tab->page) : NULL;
        json_auto_t *focused =
            page ? target_evaluate(page, page->frame,
                                   TARGET_AFTER_FRAME ".then(() => document.hasFocus())", deadline)
                 : NULL;

        if (!json_is_false(focused))
            return;
    } while (needs_keyboard && !task_is_over(deadline));
}

static int await_navigation(struct failure *failure)
{
    await_moment(expected_until, TASK_FOREVER);
    if (TASK_UNTIL(!traffic_is_leaving(), clock_ms() + NAVIGATION_MS) || task_is_over(TASK_FOREVER))
        return 0;
    return refuse(failure, 504, "navigation_timeout",
                  "the action before began a navigation that has had no answer in %d s, so this "
                  "one was not sent",
                  NAVIGATION_MS / 1000);
}

static int await_consequences(struct failure *failure)
{
    for (int round = 0; round < MAX_ROUNDS && busy_until() >= caught_up_ms; round++) {
        int r = await_navigation(failure);

        if (r < 0)
            return r;
        await_moment(busy_until, clock_ms() + REQUEST_MS);
        traffic_stop_needing();
        caught_up_ms = clock_ms() + 1;
        await_frame(windows_seen != expected_count_windows());
        windows_seen = expected_count_windows();
    }
    return await_navigation(failure);
}

/* Leaving a page cancels what it is still sending, even for an earlier batch. */
static void await_writes(void)
{
    await_moment(expected_until, TASK_FOREVER);
    await_moment(traffic_writing_until, TASK_FOREVER);
}

int order_await(const json_t *action, bool follows, struct failure *failure)
{
    const char *type = get_text(action, "type");
    bool leaves = is(type, "navigate") || is(type, "close_tab");

    if (!phase_is(PHASE_OPEN))
        return 0;

    int r = follows ? await_consequences(failure) : 0;
    if (r == 0 && leaves && (r = phase_require_open(failure)) == 0)
        await_writes();

    const char *approval = follows ? traffic_find_approval(leaves) : NULL;
    if (r == 0 && task_is_over(TASK_FOREVER))
        return refuse(failure, 409, "cancelled", "the action was cancelled");
    return r == 0 && approval ? target_refuse_held(approval, failure) : r;
}
