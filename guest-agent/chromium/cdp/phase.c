#include "guest-agent/chromium/cdp/phase.h"

#include "common/clock.h"
#include "guest-agent/chromium/cdp/tabs.h"
#include "guest-agent/desktop/task.h"
#include "guest-agent/input/input.h"

enum {
    START_MS = 60 * 1000
};

static enum phase phase;

void phase_set(enum phase next)
{
    phase = next;
}

bool phase_is(enum phase wanted)
{
    return phase == wanted;
}

bool phase_is_returning(void)
{
    return phase == PHASE_OPENING || (phase == PHASE_OPEN && !tabs_all());
}

int phase_require_open(struct failure *failure)
{
    TASK_UNTIL(!input_is_behind(), TASK_FOREVER);
    if (!TASK_UNTIL(!phase_is_returning(), clock_ms() + START_MS))
        return refuse(failure, 503, "browser_starting", "the browser is starting: try again");
    if (phase == PHASE_ABSENT)
        return refuse(failure, 409, "no_browser",
                      "this session has an app and no browser: open one with a url as well");
    if (phase == PHASE_FAILED)
        return refuse(failure, 409, "browser_failed",
                      "the browser kept crashing and stays closed: reset the session, or open one "
                      "with more memory_mb");
    return 0;
}
