#include "guest-agent/chromium/paint.h"

#include "common/clock.h"
#include "guest-agent/desktop/stillness.h"
#include "guest-agent/desktop/task.h"
#include "guest-agent/screen/screen.h"

enum {
    PAINT_MS = 5000,
    QUIET_MS = 30,
    MAX_QUIET_MS = 300,
    DIALOG_QUIET_MS = 300,
    DIALOG_MS = 1500,
    /* Where the browser may draw over a page: the corners, and the bubble that names a URL. */
    EDGE_PIXELS = 12,
    STATUS_PIXELS = 48,
};

/* Runs before the document's own scripts. `firstFrame` yields the page's height on the screen; or 0
 * if it is blank, or may be drawn in stages: it had not loaded by then, or had set a timer. */
static const char watch_first_frame[] =
    "if (window == top) globalThis.firstFrame = new Promise(done => requestAnimationFrame(() => {"
    "  const loaded = performance.getEntriesByType('navigation')[0]?.loadEventEnd;"
    "  const whole = loaded && document.body?.firstChild && setTimeout(() => {}) == 1;"
    "  done(whole ? innerHeight * devicePixelRatio : 0);"
    "}))";

static const char after_first_frame[] = "new Promise(done => {"
                                        "  globalThis.firstFrame?.then(done) ?? done(0);"
                                        "  AbortSignal.timeout(500).onabort = () => done(0);"
                                        "})";

static const char after_first_paint[] =
    "new Promise(done => {"
    "  new PerformanceObserver(() => done()).observe({type: 'paint', buffered: true});"
    "  AbortSignal.timeout(150).onabort = () => done();"
    "})";

Command *paint_expect(Target *page)
{
    return devtools_begin(
        page->session, "Page.addScriptToEvaluateOnNewDocument",
        json_pack("{ssss}", "source", watch_first_frame, "worldName", TARGET_WORLD));
}

/* The tab is of one colour until that frame is on the screen. The browser's own word of it comes up
 * to a frame later, and also for a paint that it could not show. */
static bool first_frame_shows_all(Target *page, int64_t deadline)
{
    json_auto_t *answer = target_evaluate(page, page->frame, after_first_frame, deadline);
    struct rect screen = screen_bounds();
    int height = (int)CLAMP(json_number_value(answer), 0, screen.height);
    struct rect content = { EDGE_PIXELS, screen.height - height + EDGE_PIXELS,
                            screen.width - 2 * EDGE_PIXELS, height - EDGE_PIXELS - STATUS_PIXELS };

    if (rect_is_empty(content) || !page->world)
        return false;

    g_autoptr(Command) painted =
        devtools_begin(page->session, "Runtime.evaluate",
                       json_pack("{ss ss sb}", "expression", after_first_paint, "uniqueContextId",
                                 page->world, "awaitPromise", true));
    screen_sync();

    bool was_plain = screen_is_plain(content); /* or something else may be showing */
    TASK_UNTIL(painted->done || !target_is_running(page) ||
                   (was_plain && !screen_is_plain(content)),
               deadline);
    screen_sync();
    return target_is_running(page) && !screen_is_plain(content);
}

void paint_await(Target *page, const Command *expectation)
{
    int64_t deadline = clock_ms() + PAINT_MS;

    if (expectation && expectation->result) {
        devtools_send(page->session, "Page.removeScriptToEvaluateOnNewDocument",
                      json_incref(expectation->result));
        if (first_frame_shows_all(page, deadline))
            return;
    }

    /* The picture comes from the compositor, so by then that has drawn this page. */
    json_auto_t *picture = target_ask(
        page, "Page.captureScreenshot",
        json_pack("{ss si sb}", "format", "jpeg", "quality", 0, "optimizeForSpeed", true),
        deadline);

    /* Nothing tells when the browser has drawn a page's dialog. */
    if (!picture && page->tab->dialog)
        stillness_await(DIALOG_QUIET_MS, clock_ms() + DIALOG_MS);
    else
        stillness_await(QUIET_MS, clock_ms() + MAX_QUIET_MS);
}
