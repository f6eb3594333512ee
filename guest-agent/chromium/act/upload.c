#include "guest-agent/chromium/act/upload.h"

#include "common/clock.h"
#include "common/fields.h"
#include "guest-agent/surface/pointing.h"
#include "guest-agent/surface/reach.h"
#include "guest-agent/chromium/act/staging.h"
#include "guest-agent/desktop/task.h"

enum {
    CHOOSER_MS = 3000,
    DRAG_COPY = 1,
    NEEDS_CLICK = 1,
};

/* Takes `field`, which names the node. */
static int fill_field(Target *target, json_t *field, json_t *copies, struct failure *failure)
{
    json_object_set(field, "files", copies);

    json_auto_t *reply = target_ask(target, "DOM.setFileInputFiles", field, clock_ms() + CHECK_MS);
    return reply || target->tab->dialog ? 0 : target_refuse(target, failure);
}

static void drag(const Checked *checked, const char *type, struct position at, json_t *copies)
{
    json_decref(
        target_ask(checked->page, "Input.dispatchDragEvent",
                   json_pack("{ss sf sf s{s[] sO si}}", "type", type, "x", at.x, "y", at.y, "data",
                             "items", "files", copies, "dragOperationsMask", DRAG_COPY),
                   checked->deadline));
}

static int refuse_files(const Checked *checked, struct failure *failure)
{
    return refuse(failure, 409, "ref_unsuitable",
                  "%s takes no files: upload to a file field, a drop zone, or a button that asks "
                  "for files",
                  checked->ref->name);
}

static int drop(const Checked *checked, const struct spot *spot, void *copies,
                struct failure *failure)
{
    json_auto_t *ready = element_call(checked->element, "watchDrag", NULL, checked->deadline);
    struct view view;

    if (!ready || !view_of_page(checked->page, checked->deadline, &view))
        return check_explain_silence(checked, failure);

    struct position at = view_from_screen(&view, (struct position){ spot->x, spot->y });
    drag(checked, "dragEnter", at, copies);
    drag(checked, "dragOver", at, copies);

    json_auto_t *way = element_call(checked->element, "wayToUpload", NULL, checked->deadline);
    if (!is(json_string_value(way), "drop")) {
        /* A page takes its "drop here" away only when the drag leaves it. */
        drag(checked, "dragOver", (struct position){ -1, -1 }, copies);
        drag(checked, "dragCancel", at, copies);
        return is(json_string_value(way), "click") ? NEEDS_CLICK : refuse_files(checked, failure);
    }
    drag(checked, "drop", at, copies);

    json_auto_t *dropped = element_call(checked->element, "sawDrop", NULL, checked->deadline);
    return json_is_false(dropped) ? refuse_files(checked, failure) : 0;
}

static void intercept(Target *target, bool enabled)
{
    g_clear_pointer(&target->chooser, json_decref);
    target->intercepts_chooser = enabled;
    devtools_send(target->session, "Page.setInterceptFileChooserDialog",
                  json_pack("{sb}", "enabled", enabled));
}

static int answer_chooser(const Checked *checked, json_t *chooser, json_t *copies,
                          struct failure *failure)
{
    if (!DIG(chooser, "backendNodeId")) {
        failure_set(failure, 409, "ref_unsuitable",
                    "%s was clicked, and did not ask for files in a way that can be answered: "
                    "read the page again",
                    checked->ref->name);
        return -ENOENT;
    }
    if (json_array_size(copies) > 1 && !is(get_text(chooser, "mode"), "selectMultiple"))
        return refuse(failure, 409, "ref_unsuitable", "%s takes one file", checked->ref->name);
    return fill_field(checked->element->frame->target,
                      json_pack("{sO}", "backendNodeId", DIG(chooser, "backendNodeId")), copies,
                      failure);
}

static int click_and_choose(const Checked *checked, json_t *copies, struct failure *failure)
{
    Target *target = checked->element->frame->target;
    json_auto_t *click = json_pack("{ss ss ss si}", "type", "click", "ref", checked->ref->name,
                                   "button", "left", "count", 1);

    intercept(target, true);

    int r = pointing_act(click, HASTE_NONE, failure);
    if (r == 0)
        TASK_UNTIL(target->chooser || !target_is_running(target), clock_ms() + CHOOSER_MS);

    json_auto_t *chooser = json_incref(target->chooser);
    intercept(target, false);
    return r < 0 ? r : answer_chooser(checked, chooser, copies, failure);
}

int upload_files(json_t *action, struct failure *failure)
{
    json_t *paths = DIG(action, "paths");
    g_autoptr(Checked) checked = check_usable(get_text(action, "ref"), failure);

    if (!checked)
        return -EINVAL;

    json_auto_t *field = element_call_for_object(
        checked->element, "findFileField", json_pack("[I]", (json_int_t)json_array_size(paths)),
        NULL, checked->deadline);
    if (!field || get_text(field, "value"))
        return check_outcome(checked, json_incref(DIG(field, "value")), failure);

    json_auto_t *copies = staging_copy(paths, failure);
    if (!copies)
        return -EINVAL;
    if (DIG(field, "objectId"))
        return fill_field(checked->element->frame->target,
                          json_pack("{sO}", "objectId", DIG(field, "objectId")), copies, failure);

    json_auto_t *is_button =
        element_call(checked->element, "isPlainButton", NULL, clock_ms() + CHECK_MS);
    int r = json_is_true(is_button) ? NEEDS_CLICK
                                    : reach_ref(checked->ref->name, drop, copies, failure);

    if (r != NEEDS_CLICK)
        return r;
    r = click_and_choose(checked, copies, failure);
    /* A drop zone may have the role of a button, and open nothing. */
    if (r == -ENOENT && json_is_true(is_button) &&
        reach_ref(checked->ref->name, drop, copies, &(struct failure){ 0 }) == 0)
        return 0;
    return r;
}
