#include "guest-agent/serve/act.h"

#include "common/fields.h"
#include "guest-agent/chromium/events/bridge.h"
#include "guest-agent/chromium/act/controls.h"
#include "guest-agent/chromium/act/navigate.h"
#include "guest-agent/chromium/act/paste.h"
#include "guest-agent/surface/pointing.h"
#include "guest-agent/desktop/task.h"
#include "guest-agent/input/input.h"
#include "guest-agent/chromium/act/order.h"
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

static int perform(json_t *action, enum haste haste, struct failure *failure)
{
    const char *type = get_text(action, "type");
    int r = 0;

    if (pointing_takes(action))
        return pointing_act(action, haste, failure);
    if (is(type, "navigate"))
        r = navigate_active(get_text(action, "url"), failure);
    else if (is(type, "insert_text") && paste_has_page())
        r = paste_at_focus(get_text(action, "text"), failure);
    else
        return input_act(json_incref(action), haste, failure);
    return r ?: input_act(json_pack("{ss}", "type", "cursor_position"), HASTE_NONE, failure);
}

static void serve_act(struct call *call, struct message *request)
{
    json_t *action = json_object_get(request->body, "action");
    enum haste haste = haste_of(request->body);
    struct failure failure;

    settle_await_baseline();
    if (order_await(action, &failure) < 0) {
        call_fail(call, &failure);
        return;
    }
    if (controls_take(action)) {
        serve_control(call, action);
        return;
    }
    if (perform(action, haste, &failure) < 0) {
        call_fail(call, &failure);
        return;
    }

    json_t *answer = input_pointer() ?: json_object();
    if (haste != HASTE_NONE)
        settle_in_haste(answer, haste);
    call_reply(call, MESSAGE(answer));
}

void act_serve(struct channel *channel)
{
    task_serve(channel, "act", serve_act);
}
