#include "guest-agent/surface/pointing.h"

#include "common/clock.h"
#include "common/fields.h"
#include "guest-agent/surface/reach.h"
#include "guest-agent/desktop/task.h"

enum {
    PRESS_MS = 1000,
    PATH_TRIES = 2,
};

struct gesture {
    json_t *action;
    enum haste haste;
};

static int send_at(json_t *action, const struct spot *spot, enum haste haste,
                   struct failure *failure)
{
    json_object_del(action, "ref");
    json_object_update_new(action, json_pack("{sisi}", "x", spot->x, "y", spot->y));
    return input_act(action, haste, failure);
}

static int move(const Checked *checked, const struct spot *spot, void *action,
                struct failure *failure)
{
    return send_at(json_copy(action), spot, HASTE_NONE, failure);
}

static int refuse_restless(const Checked *checked, struct failure *failure)
{
    failure_set(failure, 409, "ref_covered",
                "%s moves, or something covers it, whenever the pointer gets there. No click was "
                "made: take a screenshot",
                checked->ref->name);
    return -EAGAIN;
}

/* What a click does may stop the page from saying that it came. */
static bool has_moved_on(const Checked *checked)
{
    return frame_is_gone(checked->element->frame) || checked->page->tab->leaving ||
           !target_is_running(checked->element->frame->target);
}

static json_t *ask(const Checked *checked, const char *function, json_t *arguments)
{
    g_autoptr(Command) command = element_begin(checked->element, function, arguments);

    TASK_UNTIL(command->done || has_moved_on(checked), checked->deadline);
    return json_incref(element_value(command));
}

static int judge_press(const Checked *checked, const Command *press, struct failure *failure)
{
    TASK_UNTIL(press->done || has_moved_on(checked), clock_ms() + PRESS_MS);

    const char *outcome = json_string_value(element_value(press));
    if (is(outcome, "hit"))
        checked->page->tab->doubts_focus = false;
    if (is(outcome, "hit") || has_moved_on(checked) || (press->done && !outcome))
        return 0;

    json_auto_t *counted = outcome ? NULL : ask(checked, "pressWasCounted", NULL);
    TASK_UNTIL(!input_is_behind(), TASK_FOREVER);
    json_decref(ask(checked, "endWatch", NULL));
    /* A page that was busy has answered by now. */
    outcome = json_string_value(element_value(press));
    if (is(outcome, "missed"))
        return refuse_restless(checked, failure);
    if (is(outcome, "hit") || json_is_true(counted) || has_moved_on(checked))
        return 0;
    if (!counted)
        return check_explain_silence(checked, failure);
    return refuse(failure, 409, "ref_covered",
                  "the click on %s did not reach the page: something of the browser's own took it. "
                  "Take a screenshot",
                  checked->ref->name);
}

static int judge_stand_in(const Checked *checked, json_t *expected, struct failure *failure)
{
    json_auto_t *worked = ask(checked, "standInWorked", json_pack("[O]", expected));

    if (!json_is_false(worked))
        return 0;
    return refuse(failure, 409, "ref_unsuitable",
                  "%s is hidden, and a click on what the page draws in its place did not %s it: "
                  "use set_value, or take a screenshot",
                  checked->ref->name, json_is_string(expected) ? "focus" : "change");
}

static bool is_plain_click(const json_t *action)
{
    return is(get_text(action, "button"), "left") && get_int(action, "count") == 1 &&
           !get_text(action, "modifiers");
}

static int press(const Checked *checked, const struct spot *spot, const struct gesture *gesture,
                 struct failure *failure)
{
    json_auto_t *ready = element_call(
        checked->element, "preparePress",
        json_pack("[ffO?]", spot->inside.x, spot->inside.y, spot->place), checked->deadline);

    if (!ready)
        return check_explain_silence(checked, failure);
    if (json_is_null(ready))
        return refuse_restless(checked, failure);

    g_autoptr(Command) seen =
        get_bool(ready, "watched") ? element_begin(checked->element, "awaitPress", NULL) : NULL;
    int r = send_at(json_copy(gesture->action), spot, gesture->haste, failure);

    if (r < 0)
        devtools_forget(element_begin(checked->element, "endWatch", NULL));
    else if (seen)
        r = judge_press(checked, seen, failure);
    if (r < 0 || json_is_null(DIG(ready, "expected")) || !is_plain_click(gesture->action))
        return r;
    return judge_stand_in(checked, DIG(ready, "expected"), failure);
}

static int click(const Checked *checked, const struct spot *spot, void *gesture,
                 struct failure *failure)
{
    if (checked->is_disabled) {
        failure_set(failure, 409, "ref_unsuitable",
                    "%s is disabled: do what the page needs first, such as filling in a field",
                    checked->ref->name);
        return -EAGAIN;
    }

    /* The pointer's arrival can itself open or move something. */
    int r = send_at(json_pack("{ss}", "type", "move"), spot, HASTE_NONE, failure);
    return r < 0 ? r : press(checked, spot, gesture, failure);
}

/* The options of a drop-down list are drawn in a menu of the browser's own. 1 if it is one. */
static int choose_option(const char *name, struct failure *failure)
{
    g_autoptr(Ref) ref = refs_find(name);

    if (!ref || !is(ref->role, "option"))
        return 0;

    g_autoptr(Checked) checked = check_usable(name, failure);
    if (!checked)
        return -EINVAL;

    json_auto_t *inside = element_call(checked->element, "isInDropDown", NULL, checked->deadline);
    if (!json_is_true(inside))
        return 0;

    int r = reach_close_menu(failure);
    if (r == 0)
        r = check_outcome(checked, ask(checked, "chooseOption", NULL) ?: json_null(), failure);
    return r < 0 ? r : 1;
}

static int note_point(const Checked *checked, const struct spot *spot, void *path,
                      struct failure *failure)
{
    return json_array_append_new(path, json_pack("[ii]", spot->x, spot->y));
}

static json_t *find_path(json_t *given, struct failure *failure)
{
    json_auto_t *path = json_array();
    size_t i = 0;
    json_t *point = NULL;

    json_array_foreach (given, i, point) {
        if (!json_is_string(point))
            json_array_append(path, point);
        else if (reach_ref(json_string_value(point), note_point, path, failure) < 0)
            return NULL;
    }
    return json_incref(path);
}

/* Scrolling to one ref may move another, so the path holds once all are reached with none. */
static int drag(json_t *action, struct failure *failure)
{
    for (int tries = 0; tries < PATH_TRIES; tries++) {
        unsigned scrolls = reach_count_scrolls();
        json_t *path = find_path(DIG(action, "path"), failure);

        if (!path)
            return -EINVAL;
        if (scrolls == reach_count_scrolls()) {
            json_t *placed = json_copy(action);

            json_object_set_new(placed, "path", path);
            return input_act(placed, HASTE_NONE, failure);
        }
        json_decref(path);
    }
    return refuse(failure, 409, "ref_hidden",
                  "the refs of the path are not on the screen together: move to the first, "
                  "then mouse_down, move to each of the others, then mouse_up");
}

bool pointing_takes(const json_t *action)
{
    json_t *path = DIG(action, "path");

    for (size_t i = 0; i < json_array_size(path); i++)
        if (json_is_string(json_array_get(path, i)))
            return true;
    return get_text(action, "ref");
}

int pointing_act(json_t *action, enum haste haste, struct failure *failure)
{
    const char *name = get_text(action, "ref");

    if (is(get_text(action, "type"), "drag"))
        return drag(action, failure);
    if (is(get_text(action, "type"), "move"))
        return reach_ref(name, move, action, failure);

    int r = choose_option(name, failure);
    if (r != 0)
        return MIN(r, 0);
    return reach_ref(name, click, &(struct gesture){ action, haste }, failure);
}
