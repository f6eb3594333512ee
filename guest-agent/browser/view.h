/* Where a frame's content lies on the screen. Call these from a task; they are false if the page
 * does not answer or the frame is not shown. */
#pragma once

#include "guest-agent/browser/tabs.h"
#include "guest-agent/shared/rect.h"

/* On the screen, in pixels and their fractions. */
struct position {
    double x, y;
};

struct view {
    struct position origin; /* of the frame's viewport */
    double zoom;            /* screen pixels to a CSS pixel */
    struct rect shown;      /* the part of the viewport that its ancestors show */
};

/* `frame` is `target`'s top frame or one of its others. */
bool view_of_frame(Target *target, const char *frame, int64_t deadline, struct view *out);

/* The frame in the element `owner`, given the view of `target`'s top frame. */
bool view_inside(Target *target, const struct view *top, int64_t owner, int64_t deadline,
                 struct view *out);

static inline bool view_shows(const struct view *view, struct position point)
{
    return !rect_is_empty(
        rect_intersect(view->shown, (struct rect){ (int)point.x, (int)point.y, 1, 1 }));
}

static inline double number_at(const json_t *array, size_t index)
{
    return json_number_value(json_array_get(array, index));
}

/* Rounds, and keeps whatever a page says within what sums of ints can hold. */
struct rect view_round(double x, double y, double width, double height);
