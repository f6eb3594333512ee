#include "guest-agent/chromium/events/witness.h"

#include "common/fields.h"
#include "guest-agent/desktop/events.h"

#define BINDING "report"

/* A report has the pointer's last place, and when a button was last released. It cannot wait for a
 * click's listeners, since the browser puts off all tasks until it has drawn. */
static const char listen_script[] =
    "let released = 0, entered = 0;"
    "const listen = (type, act) => addEventListener("
    "  type, event => event.isTrusted && act(event), {capture: true, passive: true});"
    "const note = ({screenX, screenY}) => " BINDING "(JSON.stringify("
    "  {x: Math.round(screenX), y: Math.round(screenY), released}));"
    "listen('pointermove', note);"
    "listen('pointerup', event => { released = Date.now(); note(event); });"
    "listen('contextmenu', event => globalThis.menu = {event, ms: Date.now()});"
    /* The browser gives the focus to the field for which it refuses a form. */
    "listen('invalid', ({target}) => scheduler.postTask(() => document.activeElement === target &&"
    "  Date.now() - Math.max(released, entered) < 500 &&"
    "  " BINDING "(JSON.stringify({invalid: target.validationMessage,"
    "    name: (target.ariaLabel || target.labels?.[0]?.innerText || target.name || "
    "'').trim()}))));"
    "listen('keydown', ({key}) => key === 'Enter' && (entered = Date.now()));";

static void on_report(Target *target, const char *payload)
{
    json_auto_t *report = json_loads(payload, 0, NULL);

    if (get_text(report, "invalid")) {
        events_report(json_pack("{ss sO* sO}", "type", "invalid", "name", DIG(report, "name"),
                                "message", DIG(report, "invalid")));
        return;
    }
    if (get_int(report, "released") > get_int(target->witnessed, "released"))
        target->tab->doubts_focus = false;
    json_decref(target->witnessed);
    target->witnessed = json_incref(report);
}

void witness_on_event(Target *target, const char *method, json_t *params)
{
    if (target->parent)
        return;
    if (is(method, "Runtime.executionContextCreated") && target->world &&
        is(get_text(DIG(params, "context"), "uniqueId"), target->world)) {
        devtools_send(target->session, "Runtime.addBinding",
                      json_pack("{ssss}", "name", BINDING, "executionContextName", TARGET_WORLD));
        devtools_send(target->session, "Runtime.evaluate",
                      json_pack("{ss ss sb}", "expression", listen_script, "uniqueContextId",
                                target->world, "silent", true));
    } else if (is(method, "Runtime.bindingCalled")) {
        on_report(target, get_text(params, "payload") ?: "");
    }
}

bool witness_has_pointer_at(const Target *page, int x, int y)
{
    return page->witnessed && get_int(page->witnessed, "x") == x &&
           get_int(page->witnessed, "y") == y;
}

/* One in the same millisecond could be the click before. */
bool witness_saw_click(const Target *page, int64_t since_ms)
{
    return get_int(page->witnessed, "released") > since_ms;
}

bool witness_saw_own_menu(Target *page, int64_t since_ms, int64_t deadline)
{
    json_auto_t *ms = target_evaluate(
        page, page->frame, "globalThis.menu?.event.defaultPrevented && menu.ms", deadline);

    return json_number_value(ms) >= (double)since_ms;
}
