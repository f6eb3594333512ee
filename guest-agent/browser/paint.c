#include "guest-agent/browser/paint.h"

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

/* Yields the page's height on the screen once its first paint is over, if that came after its
 * load; or 0. A blank page has no first paint. */
static const char after_first_paint[] =
    "new Promise(done => {"
    "  const loaded = performance.getEntriesByType('navigation')[0]?.loadEventEnd;"
    "  if (!loaded || !document.body?.firstChild) return done(0);"
    "  new PerformanceObserver(seen =>"
    "    done(seen.getEntries()[0].paintTime >= loaded ? innerHeight * devicePixelRatio : 0)"
    "  ).observe({type: 'paint', buffered: true});"
    "  requestAnimationFrame(() => AbortSignal.timeout(150).onabort = () => done(0));"
    "  AbortSignal.timeout(500).onabort = () => done(0);"
    "})";

/* The browser also reports a paint that it could not show. The tab is then still of one colour. */
static bool first_paint_shows_all(Target *page, int64_t deadline)
{
    json_auto_t *answer = target_evaluate(page, page->frame, after_first_paint, deadline);
    struct rect screen = screen_bounds();
    int height = (int)CLAMP(json_number_value(answer), 0, screen.height);

    if (height <= EDGE_PIXELS + STATUS_PIXELS)
        return false;
    screen_sync();
    return !screen_is_plain((struct rect){ EDGE_PIXELS, screen.height - height + EDGE_PIXELS,
                                           screen.width - 2 * EDGE_PIXELS,
                                           height - EDGE_PIXELS - STATUS_PIXELS });
}

void paint_await(Target *page)
{
    int64_t deadline = clock_ms() + PAINT_MS;

    if (first_paint_shows_all(page, deadline))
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
