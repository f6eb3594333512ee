#include "guest-agent/chromium/read/picture.h"

#include <math.h>

#include "common/clock.h"
#include "common/fields.h"
#include "guest-agent/chromium/cdp/active.h"

enum {
    PICTURE_MS = 30 * 1000,
    MAX_PIXELS = 24 << 20,
};

static GBytes *explain(const Target *page, struct failure *failure)
{
    if (target_is_running(page))
        failure_set(
            failure, 409, "no_picture",
            "the browser drew no picture of the whole page: ask for a smaller one, or scroll");
    else
        target_refuse(page, failure);
    return NULL;
}

GBytes *picture_of_page(struct shot_options *options, struct failure *failure)
{
    g_autoptr(Tab) tab = active_require(failure);

    if (!tab)
        return NULL;

    g_autoptr(Target) page = target_hold(tab->page);
    int64_t deadline = clock_ms() + PICTURE_MS;
    json_auto_t *metrics = target_ask(page, "Page.getLayoutMetrics", NULL, deadline);
    double zoom = json_number_value(DIG(metrics, "cssVisualViewport", "zoom"));
    double width = floor(zoom * json_number_value(DIG(metrics, "cssContentSize", "width")));
    double height = floor(zoom * json_number_value(DIG(metrics, "cssContentSize", "height")));

    if (width < 1 || height < 1)
        return explain(page, failure);

    double scale = fmin(fmin(1, sqrt(MAX_PIXELS / width / height)),
                        fmin(options->width / width, options->height / height));
    options->width = (int)lround(width * scale);
    options->height = (int)lround(height * scale);
    /* The browser would wait for ever to draw nothing. */
    if (options->width < 1 || options->height < 1)
        return explain(page, failure);

    json_auto_t *shot = target_ask(
        page, "Page.captureScreenshot",
        json_pack("{ss si sb s{si si sf sf sf}}", "format", shot_format_name(options->format),
                  "quality", options->quality, "captureBeyondViewport", true, "clip", "x", 0, "y",
                  0, "width", width, "height", height, "scale", scale),
        deadline);
    if (!get_text(shot, "data") || !*get_text(shot, "data"))
        return explain(page, failure);

    size_t size = 0;
    guchar *file = g_base64_decode(get_text(shot, "data"), &size);
    json_decref(target_evaluate(page, page->frame, TARGET_AFTER_FRAME, deadline));
    return g_bytes_new_take(file, size);
}
