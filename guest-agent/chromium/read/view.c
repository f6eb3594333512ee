#include "guest-agent/chromium/read/view.h"

#include <math.h>

#include "common/fields.h"
#include "guest-agent/chromium/events/bridge.h"

static struct rect page_area; /* of the browser's own window, when no client could have lied */

/* Keeps whatever a page says within what sums of ints can hold. */
static int to_pixel(double value)
{
    return isnan(value) ? 0 : (int)lround(CLAMP(value, -1e8, 1e8));
}

struct position view_to_screen(const struct view *view, struct position point)
{
    return (struct position){ view->origin.x + point.x * view->across.x + point.y * view->down.x,
                              view->origin.y + point.x * view->across.y + point.y * view->down.y };
}

struct position view_from_screen(const struct view *view, struct position point)
{
    double x = point.x - view->origin.x;
    double y = point.y - view->origin.y;
    double area = view->across.x * view->down.y - view->down.x * view->across.y;

    if (area == 0)
        return (struct position){ -1, -1 };
    return (struct position){ (x * view->down.y - y * view->down.x) / area,
                              (y * view->across.x - x * view->across.y) / area };
}

static struct rect bounds_of(const struct position corners[static 4])
{
    struct position least = corners[0];
    struct position most = corners[0];

    for (int i = 1; i < 4; i++) {
        least = (struct position){ MIN(least.x, corners[i].x), MIN(least.y, corners[i].y) };
        most = (struct position){ MAX(most.x, corners[i].x), MAX(most.y, corners[i].y) };
    }
    return (struct rect){ to_pixel(least.x), to_pixel(least.y), to_pixel(most.x - least.x),
                          to_pixel(most.y - least.y) };
}

struct rect view_box(const struct view *view, struct position corner, double width, double height)
{
    return bounds_of((struct position[]){
        view_to_screen(view, corner),
        view_to_screen(view, (struct position){ corner.x + width, corner.y }),
        view_to_screen(view, (struct position){ corner.x, corner.y + height }),
        view_to_screen(view, (struct position){ corner.x + width, corner.y + height }),
    });
}

/* A DevTools client or `emulate` may make a page believe in another screen. It is drawn in the same
 * corner. */
static bool correct_for_emulation(Target *page, int64_t deadline, struct view *view)
{
    json_auto_t *window = devtools_ask(NULL, "Browser.getWindowForTarget",
                                       json_pack("{ss}", "targetId", page->frame), deadline);

    if (rect_is_empty(page_area) ||
        !is(get_text(DIG(window, "bounds"), "windowState"), "maximized"))
        return true;

    json_auto_t *metrics = target_ask(page, "Page.getLayoutMetrics", NULL, deadline);
    json_t *visual = DIG(metrics, "cssVisualViewport");
    double zoom = json_number_value(DIG(visual, "zoom"));
    double step = zoom * json_number_value(DIG(visual, "scale"));
    double width = view->shown.width / view->zoom, height = view->shown.height / view->zoom;

    *view = (struct view){ { page_area.x - step * json_number_value(DIG(visual, "offsetX")),
                             page_area.y - step * json_number_value(DIG(visual, "offsetY")) },
                           { step, 0 },
                           { 0, step },
                           zoom };
    view->shown = rect_intersect(page_area, view_box(view, (struct position){ 0 }, width, height));
    return step > 0;
}

/* The window has no border, and all of the browser's own bars are above the page. */
bool view_of_page(Target *page, int64_t deadline, struct view *out)
{
    json_auto_t *sizes = target_evaluate(
        page, page->frame,
        "[screenX, screenY + outerHeight, innerWidth, innerHeight, devicePixelRatio]", deadline);
    double zoom = number_at(sizes, 4);

    if (zoom <= 0)
        return false;
    *out = (struct view){
        .origin = { number_at(sizes, 0), number_at(sizes, 1) - number_at(sizes, 3) * zoom },
        .across = { zoom, 0 },
        .down = { 0, zoom },
        .zoom = zoom,
    };
    out->shown = view_box(out, (struct position){ 0 }, number_at(sizes, 2), number_at(sizes, 3));
    if (bridge_has_clients() || page->tab->is_phone)
        return correct_for_emulation(page, deadline, out);
    if (out->shown.width >= page_area.width && out->shown.y > 0)
        page_area = out->shown;
    return true;
}

static void read_quad(const struct view *top, const json_t *quad, struct position out[static 4])
{
    for (size_t i = 0; i < 4; i++)
        out[i] = view_to_screen(
            top, (struct position){ number_at(quad, 2 * i), number_at(quad, 2 * i + 1) });
}

static struct position step_between(struct position from, struct position to, double pixels)
{
    return (struct position){ (to.x - from.x) / pixels, (to.y - from.y) / pixels };
}

/* A model's quads are transformed, and its width and height are not. */
bool view_inside(const Frame *frame, const struct view *top, int64_t deadline, struct view *out)
{
    json_auto_t *reply = target_ask(frame->parent->target, "DOM.getBoxModel",
                                    json_pack("{sI}", "backendNodeId", frame->owner), deadline);
    double width = json_number_value(DIG(reply, "model", "width"));
    double height = json_number_value(DIG(reply, "model", "height"));
    struct position border[4];
    struct position content[4];

    if (width <= 0 || height <= 0)
        return false;
    read_quad(top, DIG(reply, "model", "border"), border);
    read_quad(top, DIG(reply, "model", "content"), content);
    *out = (struct view){ .origin = content[0],
                          .across = step_between(border[0], border[1], width),
                          .down = step_between(border[0], border[3], height),
                          .zoom = top->zoom,
                          .shown = rect_intersect(top->shown, bounds_of(content)) };
    return true;
}

/* NOLINTNEXTLINE(misc-no-recursion): once for each process above, which the browser limits */
bool view_of_frame(const Frame *frame, int64_t deadline, struct view *out)
{
    const Frame *outermost = frame->parent;
    struct view top;

    if (!outermost)
        return view_of_page(frame->target, deadline, out);
    while (!frame_begins_process(outermost) && outermost->parent)
        outermost = outermost->parent;
    return view_of_frame(outermost, deadline, &top) && view_inside(frame, &top, deadline, out);
}
