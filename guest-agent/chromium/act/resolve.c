#include "guest-agent/chromium/act/resolve.h"

#include "common/clock.h"
#include "common/fields.h"
#include "common/text.h"
#include "guest-agent/chromium/cdp/active.h"
#include "guest-agent/chromium/read/accessible.h"
#include "guest-agent/chromium/read/prompt.h"
#include "guest-agent/desktop/task.h"
#include "guest-agent/outline/names.h"

enum {
    MAX_QUOTE_BYTES = 100
};

void checked_free(Checked *checked)
{
    if (!checked)
        return;
    element_free(checked->element);
    target_release(checked->page);
    ref_release(checked->ref);
    g_free(checked);
}

static Frame *frame_of(const Checked *checked)
{
    return (Frame *)checked->ref->scope;
}

static int refuse_gone(const char *name, struct failure *failure)
{
    return refuse(failure, 409, "stale_ref",
                  "no element has the ref \"%.40s\" now: read the page again and use a ref from it",
                  name);
}

int check_explain_silence(const Checked *checked, struct failure *failure)
{
    const Frame *frame = frame_of(checked);

    if (task_is_over(TASK_FOREVER))
        return refuse(failure, 409, "cancelled", "the action was cancelled");
    if (!frame_is_gone(frame) &&
        (!target_is_running(frame->target) || task_is_over(checked->deadline)))
        return target_refuse(frame->target, failure);
    return refuse_gone(checked->ref->name, failure);
}

int check_outcome(const Checked *checked, json_t *outcome, struct failure *failure)
{
    json_auto_t *taken = outcome;

    if (!taken)
        return check_explain_silence(checked, failure);
    if (json_is_string(taken))
        return refuse(failure, 409, "ref_unsuitable", "%s %s", checked->ref->name,
                      json_string_value(taken));
    return 0;
}

/* A box gains and loses the role "generic" with its styles. */
static bool is_same_role(const char *before, const char *now)
{
    return is(before, now) || is(before, "generic") || is(now, "generic");
}

/* A name that comes or goes, as a tooltip's does under the pointer, makes no other control. */
static bool is_same_name(const char *before, const char *now)
{
    return is(before, now) || !names_is_readable(before) || !names_is_readable(now);
}

static int check_identity(Checked *checked, struct failure *failure)
{
    const Ref *ref = checked->ref;
    json_auto_t *source = accessible_read(frame_of(checked), ref->id, checked->deadline);

    if (!source)
        return check_explain_silence(checked, failure);
    checked->is_disabled = json_is_true(accessible_property(source, "disabled"));

    const char *role = accessible_role(source);
    g_autofree char *name = accessible_name(source);
    if (is_same_role(ref->role, role) && is_same_name(ref->label, name))
        return 0;

    /* A code editor names its field after the cursor's place. */
    json_auto_t *is_editor =
        element_call(checked->element, "isEditorsField", NULL, checked->deadline);
    if (json_is_true(is_editor))
        return 0;

    g_autofree char *before = text_cut(ref->label, MAX_QUOTE_BYTES);
    g_autofree char *now = text_cut(name, MAX_QUOTE_BYTES);
    return refuse(
        failure, 409, "stale_ref",
        "%s was %s \"%s\" and is now %s \"%s\": read the page again and use a ref from it",
        ref->name, ref->role, before, role, now);
}

/* The page may have rewritten the row's text in place, or put in another node with the same. */
static bool row_is_same(const Checked *checked)
{
    const Ref *ref = checked->ref;
    json_auto_t *source = accessible_read(frame_of(checked), ref->row_text_id, checked->deadline);
    g_autofree char *text = accessible_name(source);

    if (is(text, ref->row_text))
        return true;

    g_autoptr(Element) row = element_of_node(frame_of(checked), ref->row, checked->deadline);
    json_auto_t *shown =
        row ? element_call(row, "showsText", json_pack("[s]", ref->row_text), checked->deadline)
            : NULL;
    return json_is_true(shown);
}

static int check_element(Checked *checked, struct failure *failure)
{
    const Ref *ref = checked->ref;

    checked->element = element_of_node(frame_of(checked), ref->id, checked->deadline);

    json_auto_t *connected =
        checked->element ? element_call(checked->element, "isConnected", NULL, checked->deadline)
                         : NULL;
    if (!json_is_true(connected))
        return check_explain_silence(checked, failure);

    int r = check_identity(checked, failure);
    if (r < 0 || !ref->row_text || row_is_same(checked))
        return r;

    g_autofree char *text = text_cut(ref->row_text, MAX_QUOTE_BYTES);
    return refuse(failure, 409, "stale_ref",
                  "%s was in the row of \"%s\", which now shows something else: read the page "
                  "again and use a ref from it",
                  ref->name, text);
}

Checked *check_ref(const char *name, struct failure *failure)
{
    g_autoptr(Tab) active = active_require(failure);

    if (!active)
        return NULL;

    g_autoptr(Checked) checked = g_new(Checked, 1);
    *checked = (Checked){ .ref = refs_find(name),
                          .page = target_hold(active->page),
                          .deadline = clock_ms() + CHECK_MS };

    int r = 0;
    if (!checked->ref)
        r = refuse_gone(name, failure);
    else if (frame_of(checked)->target->tab != active)
        r = refuse(failure, 409, "stale_ref",
                   "%s is in another tab: switch to that tab, or read the page again", name);
    if (r == 0)
        r = prompt_require_none(checked->page, checked->deadline, failure);
    if (r == 0)
        r = check_element(checked, failure);
    return r < 0 ? NULL : g_steal_pointer(&checked);
}

static char *find_blocker(const Checked *checked)
{
    json_auto_t *own = element_call(checked->element, "blockerOf", NULL, checked->deadline);

    if (json_is_string(own))
        return g_strdup(json_string_value(own));
    for (const Frame *frame = frame_of(checked); frame->parent; frame = frame->parent) {
        g_autoptr(Element) owner = element_of_node(frame->parent, frame->owner, checked->deadline);
        json_auto_t *outer =
            owner ? element_call(owner, "blockerOf", NULL, checked->deadline) : NULL;

        if (json_is_string(outer))
            return g_strdup(json_string_value(outer));
    }
    return NULL;
}

Checked *check_usable(const char *name, struct failure *failure)
{
    g_autoptr(Checked) checked = check_ref(name, failure);
    g_autofree char *blocker = checked ? find_blocker(checked) : NULL;

    if (blocker)
        failure_set(failure, 409, "ref_covered", "%s lies behind %s: close that first", name,
                    blocker);
    else if (checked && task_is_over(checked->deadline))
        check_explain_silence(checked, failure);
    else
        return g_steal_pointer(&checked);
    return NULL;
}
