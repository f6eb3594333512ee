#include "guest-agent/chromium/read/prompt.h"

#include "common/clock.h"
#include "guest-agent/chromium/read/element.h"
#include "guest-agent/desktop/stacking.h"
#include "guest-agent/desktop/task.h"

enum {
    CLOSING_MS = 600, /* one that was answered a moment ago is still fading */
    PAUSE_MS = 50,
};

/* Sends a key that means nothing, which our listener keeps from the page. */
static bool drops_input(Target *page, int64_t deadline)
{
    g_autoptr(Element) document = element_of_focus(page, deadline);
    json_auto_t *ready = document ? element_call(document, "expectProbe", NULL, deadline) : NULL;

    if (!ready)
        return false;
    json_decref(target_ask(page, "Input.dispatchKeyEvent",
                           json_pack("{ssss}", "type", "keyUp", "key", "Unidentified"), deadline));

    json_auto_t *seen = element_call(document, "sawProbe", NULL, deadline);
    return json_is_false(seen);
}

bool prompt_is_open(Target *page, int64_t deadline)
{
    json_auto_t *focused = target_evaluate(page, page->frame, "document.hasFocus()", deadline);

    /* The probe makes the page believe that it has the keyboard, even if the address bar has. */
    page->tab->doubts_focus |= json_is_false(focused);
    return page->tab->doubts_focus && drops_input(page, deadline);
}

int prompt_require_none(Target *page, int64_t deadline, struct failure *failure)
{
    int64_t patience = clock_ms() + CLOSING_MS;

    if (stacking_has(WINDOW_PICKER))
        return refuse(failure, 409, "picker_open",
                      "a file picker is open over the page: type a file's path and Enter, or press "
                      "Escape to close it");
    while (prompt_is_open(page, deadline)) {
        if (task_is_over(patience))
            return refuse(failure, 409, "prompt_open",
                          "a prompt of the browser's own, such as one for a passkey or a password, "
                          "keeps input from the page: take a screenshot and answer it, or press "
                          "Escape");
        task_sleep(PAUSE_MS);
    }
    return 0;
}
