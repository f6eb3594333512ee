#include "guest-agent/chromium/act/paste.h"

#include "common/clock.h"
#include "common/fields.h"
#include "guest-agent/chromium/cdp/active.h"
#include "guest-agent/chromium/cdp/phase.h"
#include "guest-agent/desktop/task.h"
#include "guest-agent/desktop/windows.h"
#include "guest-agent/input/input.h"

enum {
    FOCUS_MS = 5000,
    PASTE_MS = 30 * 1000,
};

bool paste_compose(Target *page, const char *text, int64_t deadline)
{
    json_auto_t *reply =
        target_ask(page, "Input.insertText", json_pack("{ss}", "text", text), deadline);

    return reply;
}

json_t *paste_text(Target *page, const Element *element, const char *text, int64_t deadline)
{
    json_auto_t *offer = element_call(element, "offerPaste", json_pack("[s]", text), deadline);

    if (!json_is_object(offer))
        return json_incref(offer);
    if (get_bool(offer, "taken"))
        return json_null();
    if (!paste_compose(page, text, deadline))
        return NULL;
    return element_call(element, "checkPaste", json_pack("[s]", text), deadline);
}

bool paste_has_page(void)
{
    int64_t deadline = clock_ms() + FOCUS_MS;

    TASK_UNTIL(!input_is_behind(), TASK_FOREVER);

    g_autoptr(Tab) tab =
        phase_is(PHASE_OPEN) && windows_browser_has_focus() ? active_hold(deadline) : NULL;
    g_autoptr(Target) page =
        tab && !tab->dialog && !tab->doubts_focus ? target_hold(tab->page) : NULL;
    json_auto_t *focused =
        page ? target_evaluate(page, page->frame, "document.hasFocus()", deadline) : NULL;

    /* A page that does not answer gets its own error. */
    return page && !json_is_false(focused);
}

int paste_at_focus(const char *text, struct failure *failure)
{
    int64_t deadline = clock_ms() + PASTE_MS;
    g_autoptr(Tab) tab = active_require(failure);
    g_autoptr(Target) page = tab ? target_hold(tab->page) : NULL;

    if (!page)
        return -EINVAL;

    g_autoptr(Element) document = element_of_focus(page, clock_ms() + FOCUS_MS);
    json_auto_t *problem = document ? paste_text(page, document, text, deadline) : NULL;

    if (!problem)
        return target_refuse(page, failure);
    if (json_is_string(problem))
        return refuse(failure, 409, "text_refused", "%s", json_string_value(problem));
    return 0;
}
