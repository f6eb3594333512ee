#include "guest-agent/serve/act.h"

#include "common/fields.h"
#include "guest-agent/browser/bridge.h"
#include "guest-agent/browser/controls.h"
#include "guest-agent/browser/navigate.h"
#include "guest-agent/browser/refs.h"
#include "guest-agent/desktop/task.h"
#include "guest-agent/input/input.h"
#include "guest-agent/serve/settle.h"

static void serve_control(struct call *call, json_t *action)
{
    json_t *value = NULL;
    struct failure failure;

    if (controls_act(action, &value, &failure) < 0)
        call_fail(call, &failure);
    else
        call_reply(call, MESSAGE(json_pack("{so*}", "value", value)));
}

static enum haste haste_of(const json_t *request)
{
    /* A DevTools client asks the page without us. */
    if (bridge_has_clients())
        return HASTE_NONE;
    if (get_bool(request, "hurried"))
        return HASTE_SENT;
    return get_bool(request, "last") ? HASTE_HANDLED : HASTE_NONE;
}

static void serve_act(struct call *call, struct message *request)
{
    json_t *action = json_object_get(request->body, "action");
    json_auto_t *rest = json_copy(action);
    struct failure failure;
    int r = 0;

    settle_await_baseline();
    if (controls_take(action)) {
        serve_control(call, action);
        return;
    }
    if (is(get_text(action, "type"), "navigate")) {
        r = navigate_active(get_text(action, "url"), &failure);
        json_decref(rest);
        rest = json_pack("{ss}", "type", "cursor_position");
    } else if (get_text(action, "ref")) {
        struct position point = { 0 };

        r = refs_reach(get_text(action, "ref"), &point, &failure);
        json_object_del(rest, "ref");
        json_object_set_new(rest, "x", json_integer((json_int_t)point.x));
        json_object_set_new(rest, "y", json_integer((json_int_t)point.y));
    }
    if (r >= 0 && call_is_cancelled(call))
        r = refuse(&failure, 409, "cancelled", "the action was cancelled");
    if (r < 0) {
        call_fail(call, &failure);
        return;
    }
    input_act(rest, haste_of(request->body), settle_in_haste, call);
}

void act_serve(struct channel *channel)
{
    task_serve(channel, "act", serve_act);
}
