#include "guest-agent/browser/view.h"

#include <math.h>

#include "common/fields.h"

static int to_pixel(double value)
{
    return (int)lround(CLAMP(value, -1e8, 1e8));
}

struct rect view_round(double x, double y, double width, double height)
{
    return (struct rect){ to_pixel(x), to_pixel(y), to_pixel(width), to_pixel(height) };
}

/* The window has no border, and all of the browser's own bars are above the page. */
static bool view_of_page(Target *page, int64_t deadline, struct view *out)
{
    json_auto_t *sizes = target_evaluate(
        page, page->frame,
        "[screenX, screenY + outerHeight, innerWidth, innerHeight, devicePixelRatio]", deadline);
    double zoom = number_at(sizes, 4);
    double height = number_at(sizes, 3) * zoom;

    if (zoom <= 0)
        return false;
    out->origin = (struct position){ number_at(sizes, 0), number_at(sizes, 1) - height };
    out->zoom = zoom;
    out->shown = view_round(out->origin.x, out->origin.y, number_at(sizes, 2) * zoom, height);
    return true;
}

bool view_inside(Target *target, const struct view *top, int64_t owner, int64_t deadline,
                 struct view *out)
{
    json_auto_t *reply =
        target_ask(target, "DOM.getBoxModel", json_pack("{sI}", "backendNodeId", owner), deadline);
    json_t *quad = DIG(reply, "model", "content");
    struct position origin = { top->origin.x + number_at(quad, 0) * top->zoom,
                               top->origin.y + number_at(quad, 1) * top->zoom };
    struct rect content =
        view_round(origin.x, origin.y, (number_at(quad, 4) - number_at(quad, 0)) * top->zoom,
                   (number_at(quad, 5) - number_at(quad, 1)) * top->zoom);

    if (quad)
        *out = (struct view){ origin, top->zoom, rect_intersect(top->shown, content) };
    return quad;
}

/* NOLINTNEXTLINE(misc-no-recursion): once for each frame above, which the browser limits */
bool view_of_frame(Target *target, const char *frame, int64_t deadline, struct view *out)
{
    bool is_top = is(frame, target->frame);
    Target *holder = is_top ? target->parent : target;
    struct view top;

    if (!holder)
        return view_of_page(target, deadline, out);
    if (!view_of_frame(holder, holder->frame, deadline, &top))
        return false;

    json_auto_t *owner =
        target_ask(holder, "DOM.getFrameOwner", json_pack("{ss}", "frameId", frame), deadline);
    return owner && view_inside(holder, &top, get_int(owner, "backendNodeId"), deadline, out);
}
