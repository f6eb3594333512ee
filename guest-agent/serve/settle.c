#include "guest-agent/serve/settle.h"

#include "common/clock.h"
#include "common/fields.h"
#include "guest-agent/browser/active.h"
#include "guest-agent/browser/browser.h"
#include "guest-agent/browser/pulse.h"
#include "guest-agent/browser/traffic.h"
#include "guest-agent/desktop/stillness.h"
#include "guest-agent/desktop/task.h"
#include "guest-agent/input/input.h"
#include "guest-agent/screen/screen.h"

enum {
    /* How long a timer that the page has just set is waited for. It covers the usual delays of
     * animations and of search boxes, which end at 300 ms. */
    TIMER_MS = 350,
    /* A page that is slower than this to answer was busy, and may still have to draw. */
    SLOW_PULSE_MS = 60,
    MAX_SLOW_PULSES = 3,
    BEGIN_PULSE_MS = 50,
    ADDRESS_MS = 200, /* for the browser to say where a click led */
    /* A screen that has been quiet this long will probably stay so: encode it meanwhile. */
    PREPARE_MS = 20,
};

static bool timers_unknown;
static int beginning;

struct wait {
    int64_t quiet_ms, began_ms, deadline;
    int64_t page_busy_ms; /* when the page was last found busy */
    int64_t timers_due_ms;
    int slow_pulses;
};

static int64_t last_activity(const struct wait *wait)
{
    return MAX(MAX(wait->began_ms, stillness_since()),
               MAX(wait->page_busy_ms, traffic_busy_until()));
}

static int64_t quiet_at(const struct wait *wait)
{
    return MAX(last_activity(wait) + wait->quiet_ms, wait->timers_due_ms);
}

/* False if the page does not answer. */
static bool feel_page(struct wait *wait, enum pulse_depth depth)
{
    /* So that the log has the page's title by the time that its batch ends. */
    active_refresh_soon();

    int64_t asked = clock_ms();
    enum pulse pulse = pulse_take(depth, wait->deadline);
    int64_t now = clock_ms();

    if (now - asked > SLOW_PULSE_MS && wait->slow_pulses++ < MAX_SLOW_PULSES)
        wait->page_busy_ms = now;
    /* Timers that nothing visible led to, such as a clock's, do not move this. */
    if (pulse == PULSE_TIMERS || timers_unknown)
        wait->timers_due_ms = MIN(now, last_activity(wait)) + TIMER_MS;
    timers_unknown = false;
    return pulse != PULSE_SILENT;
}

static bool await_quiet(struct wait *wait)
{
    int64_t drawn_ms = 0; /* the page has drawn all that happened before this */
    int64_t prepared_ms = 0;

    while (!task_is_over(wait->deadline)) {
        int64_t cause_ms = MAX(wait->began_ms, MAX(traffic_busy_until(), wait->page_busy_ms));
        int64_t prepare_ms = MAX(stillness_since(), cause_ms) + PREPARE_MS;

        if (drawn_ms < cause_ms && cause_ms <= clock_ms()) {
            drawn_ms = clock_ms();
            if (!feel_page(wait, PULSE_FRAME))
                return false;
        } else if (prepared_ms < prepare_ms && prepare_ms <= clock_ms()) {
            prepared_ms = clock_ms();
            screen_prepare_shot();
        } else if (clock_ms() < quiet_at(wait)) {
            int64_t next_ms =
                prepared_ms < prepare_ms ? MIN(prepare_ms, quiet_at(wait)) : quiet_at(wait);

            task_wait(MIN(wait->deadline, cause_ms > clock_ms() ? cause_ms : next_ms));
        } else {
            /* After a timer, the page may have changed and not yet drawn. */
            if (!feel_page(wait, wait->timers_due_ms ? PULSE_FRAME : PULSE_TASK))
                return false;
            screen_sync();
            if (clock_ms() >= quiet_at(wait))
                return true;
        }
    }
    return false;
}

void settle_await_baseline(void)
{
    TASK_UNTIL(beginning == 0, TASK_FOREVER);
}

static void serve_settle(struct call *call, struct message *request)
{
    settle_await_baseline();
    TASK_UNTIL(!input_is_behind(), TASK_FOREVER);

    struct wait wait = { .quiet_ms = get_int(request->body, "quiet_ms"),
                         .began_ms = clock_ms(),
                         .deadline = clock_ms() + get_int(request->body, "max_ms") };

    traffic_end_actions();

    bool settled = await_quiet(&wait);
    if (!settled)
        screen_sync();
    call_reply(
        call, MESSAGE(json_pack("{sbsb}", "settled", settled, "changed", stillness_has_changed())));
}

void settle_in_haste(json_t *answer, enum haste haste)
{
    traffic_end_actions();
    json_object_set_new(answer, "under_way", json_boolean(input_is_behind()));
    /* What the click will do is unknown, and a caller acts on being told that nothing changed. */
    if (input_is_behind() && haste == HASTE_SENT) {
        json_object_set_new(answer, "changed", json_true());
        return;
    }
    screen_sync();
    json_object_set_new(answer, "changed", json_boolean(stillness_has_changed()));
}

static void serve_catch_up(struct call *call, struct message *request)
{
    TASK_UNTIL(!input_is_behind(), TASK_FOREVER);
    if (browser_is_open())
        tab_release(active_refresh(clock_ms() + ADDRESS_MS));
    screen_sync();
    call_reply(call, MESSAGE(NULL));
}

static void serve_begin(struct call *call, struct message *request)
{
    beginning++;
    TASK_UNTIL(!input_is_behind(), TASK_FOREVER);
    /* The count of timers matters only to a batch that will wait for them. */
    if (!get_bool(request->body, "hurried"))
        timers_unknown = pulse_take(PULSE_TASK, clock_ms() + BEGIN_PULSE_MS) == PULSE_SILENT;
    traffic_begin();
    screen_mark();
    beginning--;
    task_wake();
    call_reply(call, MESSAGE(NULL));
}

void settle_serve(struct channel *channel)
{
    task_serve(channel, "begin", serve_begin);
    task_serve(channel, "catch_up", serve_catch_up);
    task_serve(channel, "settle", serve_settle);
}
