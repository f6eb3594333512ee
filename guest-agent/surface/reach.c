#include "guest-agent/surface/reach.h"

#include <math.h>

#include "common/clock.h"
#include "common/fields.h"
#include "guest-agent/desktop/stacking.h"
#include "guest-agent/desktop/task.h"
#include "guest-agent/input/input.h"

enum {
    PATIENCE_MS = 1500, /* for a cover to fade, or a button to be enabled */
    PAUSE_MS = 50,
    MENU_MS = 500,
    MAX_MENU_DEPTH = 3,
};

/* A frame around the element's own. */
struct enclosure {
    Element *owner; /* the element that holds the next frame */
    struct view view;
};

/* All that lies between the screen and an element's frame. */
struct surroundings {
    struct view view;
    GArray *enclosures;
    GArray *windows;
};

static unsigned scroll_count;

static void clear_enclosure(void *enclosure)
{
    element_free(((struct enclosure *)enclosure)->owner);
}

static bool find_enclosures(const Checked *checked, GArray *enclosures)
{
    g_array_set_clear_func(enclosures, clear_enclosure);
    for (const Frame *frame = checked->element->frame; frame->parent; frame = frame->parent) {
        struct enclosure enclosure;

        if (!view_of_frame(frame->parent, checked->deadline, &enclosure.view) ||
            !(enclosure.owner = element_of_node(frame->parent, frame->owner, checked->deadline)))
            return false;
        g_array_append_val(enclosures, enclosure);
    }
    return true;
}

static int refuse_hidden(const Checked *checked, struct failure *failure)
{
    failure_set(failure, 409, "ref_hidden", "%s is not shown: open what holds it",
                checked->ref->name);
    return -EAGAIN;
}

static int refuse_covered(const Checked *checked, const char *cover, struct failure *failure)
{
    failure_set(failure, 409, "ref_covered", "%s is covered by %s: close that first",
                checked->ref->name, cover);
    return -EAGAIN;
}

static int refuse_window(const Checked *checked, const struct window *window,
                         struct failure *failure)
{
    if (window->kind == WINDOW_PLAIN)
        failure_set(failure, 409, "ref_covered",
                    "%s lies under the window \"%s\": drag that aside by its title, or close it",
                    checked->ref->name, window->title);
    else
        failure_set(failure, 409, "ref_covered",
                    "%s lies under a list or a bubble that is not the page's: press Escape first",
                    checked->ref->name);
    return -EAGAIN;
}

static int check_pixel(const Checked *checked, const struct surroundings *around,
                       struct position pixel, struct failure *failure)
{
    const struct window *window = stacking_find(around->windows, (int)pixel.x, (int)pixel.y);

    if (!view_shows(&around->view, pixel))
        return refuse_hidden(checked, failure);
    if (window)
        return refuse_window(checked, window, failure);
    for (guint i = 0; i < around->enclosures->len; i++) {
        const struct enclosure *outer = &g_array_index(around->enclosures, struct enclosure, i);
        struct position at = view_from_screen(&outer->view, pixel);
        json_auto_t *cover = element_call(outer->owner, "coverOfFrame",
                                          json_pack("[ff]", at.x, at.y), checked->deadline);

        if (!cover)
            return check_explain_silence(checked, failure);
        if (json_string_length(cover) > 0)
            return refuse_covered(checked, json_string_value(cover), failure);
        if (!json_is_null(cover))
            return refuse_hidden(checked, failure);
    }
    return 0;
}

static int choose_pixel(const Checked *checked, json_t *points, struct spot *spot,
                        struct failure *failure)
{
    g_autoptr(GArray) enclosures = g_array_new(FALSE, FALSE, sizeof(struct enclosure));
    struct view view;

    if (!view_of_frame(checked->element->frame, checked->deadline, &view) ||
        !find_enclosures(checked, enclosures))
        return refuse_hidden(checked, failure);

    g_autoptr(GArray) windows = stacking_list();
    struct surroundings around = { view, enclosures, windows };
    struct failure later;
    size_t i = 0;
    json_t *point = NULL;

    json_array_foreach (points, i, point) {
        struct position exact =
            view_to_screen(&view, (struct position){ number_at(point, 0), number_at(point, 1) });
        struct position pixel = { floor(CLAMP(exact.x, -1, INT16_MAX)),
                                  floor(CLAMP(exact.y, -1, INT16_MAX)) };
        int r = check_pixel(checked, &around, pixel, &later);

        if (r == 0)
            *spot = (struct spot){ (int)pixel.x, (int)pixel.y, view_from_screen(&view, pixel) };
        else if (i == 0 || r != -EAGAIN || is(later.code, "ref_covered"))
            *failure = later;
        if (r != -EAGAIN)
            return r;
    }
    return -EAGAIN;
}

/* What is put away may come out when the pointer is over what holds it. */
static void approach(const Checked *checked, json_t *points)
{
    struct failure unused;
    struct spot spot;

    if (json_array_size(points) > 0 && choose_pixel(checked, points, &spot, &unused) == 0)
        (void)input_act(json_pack("{ss si si}", "type", "move", "x", spot.x, "y", spot.y),
                        HASTE_NONE, &unused);
}

static int explain_no_point(const Checked *checked, json_t *found, struct failure *failure)
{
    if (get_bool(found, "gone"))
        return check_explain_silence(checked, failure);
    if (get_bool(found, "ignoresPointer")) {
        failure_set(failure, 409, "ref_unsuitable",
                    "%s takes no clicks now%s%s: the page has switched it off", checked->ref->name,
                    get_text(found, "cover") ? ", and they would go to " : "",
                    get_text(found, "cover") ?: "");
        return -EAGAIN;
    }
    return get_text(found, "cover") ? refuse_covered(checked, get_text(found, "cover"), failure)
                                    : refuse_hidden(checked, failure);
}

static int try_once(const char *name, const char *scroll, reach_use *use, void *user,
                    struct failure *failure)
{
    g_autoptr(Checked) checked = check_ref(name, failure);

    if (!checked)
        return -EINVAL;
    scroll_count += scroll != NULL;

    json_auto_t *found =
        element_call(checked->element, "findPoints", json_pack("[s?]", scroll), checked->deadline);
    struct spot spot;

    if (!found)
        return check_explain_silence(checked, failure);
    if (json_array_size(DIG(found, "points")) == 0) {
        approach(checked, DIG(found, "approach"));
        return explain_no_point(checked, found, failure);
    }

    int r = choose_pixel(checked, DIG(found, "points"), &spot, failure);
    spot.place = DIG(found, "place");
    return r < 0 ? r : use(checked, &spot, user, failure);
}

int reach_close_menu(struct failure *failure)
{
    for (int depth = 0; depth < MAX_MENU_DEPTH && stacking_has(WINDOW_MENU); depth++) {
        int r = input_act(json_pack("{sssssi}", "type", "key", "keys", "Escape", "repeat", 1),
                          HASTE_NONE, failure);

        if (r < 0)
            return r;
        /* A second Escape that came too soon would reach the page. */
        for (int64_t end = clock_ms() + MENU_MS; stacking_has(WINDOW_MENU) && !task_is_over(end);)
            task_sleep(PAUSE_MS / 5);
    }
    return 0;
}

int reach_ref(const char *name, reach_use *use, void *user, struct failure *failure)
{
    /* A bar that sticks to the top or the bottom covers it in only some of these places. */
    static const char *const scrolls[] = { NULL, "center", "start", "end", "center" };
    int64_t patience = clock_ms() + PATIENCE_MS;
    int r = reach_close_menu(failure);

    for (size_t round = 0; r == 0; round++) {
        bool is_waiting = round >= G_N_ELEMENTS(scrolls);

        if (is_waiting)
            task_sleep(PAUSE_MS);
        r = try_once(name, is_waiting ? NULL : scrolls[round], use, user, failure);
        if (r != -EAGAIN)
            return r;
        r = is_waiting && task_is_over(patience) ? -EINVAL : 0;
    }
    return r;
}

unsigned reach_count_scrolls(void)
{
    return scroll_count;
}

int reach_scroll_to(json_t *action, struct failure *failure)
{
    g_autoptr(Checked) checked = check_ref(get_text(action, "ref"), failure);

    if (!checked)
        return -EINVAL;
    return check_outcome(checked,
                         element_call(checked->element, "scrollToMiddle", NULL, checked->deadline),
                         failure);
}
