#include "guest-agent/browser/paint.h"

#include "common/clock.h"
#include "guest-agent/desktop/stillness.h"
#include "guest-agent/desktop/task.h"

enum {
    PAINT_MS = 5000,
    QUIET_MS = 30,
    MAX_QUIET_MS = 300,
    DIALOG_QUIET_MS = 300,
    DIALOG_MS = 1500,
};

/* A page hears of its first paint once that has reached the screen. A blank page has none. */
static const char first_paint_has_all[] =
    "new Promise(done => {"
    "  const loaded = performance.getEntriesByType('navigation')[0]?.loadEventEnd;"
    "  if (!loaded || !document.body?.firstChild) return done(false);"
    "  new PerformanceObserver(seen => done(seen.getEntries()[0].paintTime >= loaded))"
    "    .observe({type: 'paint', buffered: true});"
    "  requestAnimationFrame(() => AbortSignal.timeout(150).onabort = () => done(false));"
    "  AbortSignal.timeout(500).onabort = () => done(false);"
    "})";

void paint_await(Target *page)
{
    int64_t deadline = clock_ms() + PAINT_MS;
    json_auto_t *shown = target_evaluate(page, page->frame, first_paint_has_all, deadline);

    if (json_is_true(shown))
        return;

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
