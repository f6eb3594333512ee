#include "guest-agent/browser/witness.h"

#include "common/fields.h"

#define BINDING "report"

/* A report has the pointer's last place, and when the page last got each kind of event. It waits
 * for a task of its own, since the page's listeners come after ours; a move's also waits for the
 * tasks that they post. */
static const char listen_script[] =
    "const witnessed = {};"
    "for (const type of ['pointermove', 'pointerup', 'contextmenu'])"
    "  addEventListener(type, event => {"
    "    const seen = {x: Math.round(event.screenX), y: Math.round(event.screenY)};"
    "    const ms = Date.now();"
    "    if (event.isTrusted) scheduler.postTask(() => {"
    "      if (type != 'contextmenu' || event.defaultPrevented) seen[type] = ms;"
    "      " BINDING "(JSON.stringify(Object.assign(witnessed, seen)));"
    "    }, {priority: type == 'pointermove' ? 'background' : 'user-blocking'});"
    "  }, {capture: true, passive: true})";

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
        json_decref(target->witnessed);
        target->witnessed = json_loads(get_text(params, "payload") ?: "", 0, NULL);
    }
}

bool witness_has_pointer_at(const Target *page, int x, int y)
{
    return page->witnessed && get_int(page->witnessed, "x") == x &&
           get_int(page->witnessed, "y") == y;
}

bool witness_saw_hover(const Target *page, int x, int y, int64_t since_ms)
{
    return get_int(page->witnessed, "pointermove") >= since_ms &&
           witness_has_pointer_at(page, x, y);
}

/* One in the same millisecond could be the click before. */
bool witness_saw_click(const Target *page, int64_t since_ms)
{
    return get_int(page->witnessed, "pointerup") > since_ms;
}

bool witness_saw_own_menu(const Target *page, int64_t since_ms)
{
    return get_int(page->witnessed, "contextmenu") >= since_ms;
}
