#include "guest-agent/chromium/act/value.h"

#include "common/fields.h"
#include "guest-agent/chromium/act/resolve.h"
#include "guest-agent/chromium/act/paste.h"
#include "guest-agent/desktop/task.h"

enum {
    CONTROL = 2 /* among the protocol's modifiers */
};

struct key {
    const char *name, *code;
    int number, modifiers;
};

static const struct key select_all = { "a", "KeyA", 'A', CONTROL };
static const struct key go_to_end = { "End", "End", 35, CONTROL };
static const struct key backspace = { "Backspace", "Backspace", 8 };

/* An editor with a model of its own knows what "all" is, though it draws only a part. These keys do
 * not go through X, where another window may have the keyboard. */
static void tap(const Checked *checked, const struct key *key)
{
    for (const char *const *type = NAMES("rawKeyDown", "keyUp"); *type; type++)
        json_decref(target_ask(checked->page, "Input.dispatchKeyEvent",
                               json_pack("{ss ss ss si si}", "type", *type, "key", key->name,
                                         "code", key->code, "windowsVirtualKeyCode", key->number,
                                         "modifiers", key->modifiers),
                               checked->deadline));
    json_decref(element_call(checked->element, "reaction", NULL, checked->deadline));
}

static json_t *read_back(const Checked *checked, const char *text, bool whole)
{
    if (whole)
        tap(checked, &select_all);
    return element_call(checked->element, "checkEditor", json_pack("[sb]", text, whole),
                        checked->deadline);
}

static json_t *fill_editor(const Checked *checked, const char *text, bool whole)
{
    if (whole)
        tap(checked, &select_all);
    if (*text)
        json_decref(paste_text(checked->page, checked->element, text, checked->deadline));
    else
        tap(checked, &backspace);

    json_t *problem = read_back(checked, text, whole);
    if (!whole)
        return problem;
    /* Some editors take pasted text for markup. All of it is still selected. */
    if (json_is_string(problem) && *text && paste_compose(checked->page, text, checked->deadline)) {
        json_decref(problem);
        problem = read_back(checked, text, whole);
    }
    tap(checked, &go_to_end);
    return problem;
}

/* The page may answer a change with a dialog or a navigation, and then says no more. */
static json_t *set(const Checked *checked, const char *text)
{
    g_autoptr(Command) command =
        element_begin(checked->element, "setValue", json_pack("[s]", text));
    const Frame *frame = checked->element->frame;

    TASK_UNTIL(command->done || !target_is_running(frame->target), checked->deadline);
    if (element_value(command))
        return json_incref(element_value(command));
    return checked->page->tab->dialog || (command->done && !command->result) ? json_null() : NULL;
}

int value_set(json_t *action, struct failure *failure)
{
    g_autoptr(Checked) checked = check_usable(get_text(action, "ref"), failure);
    const char *text = get_text(action, "text");

    if (!checked)
        return -EINVAL;

    json_auto_t *outcome = set(checked, text);
    const char *editor = get_text(outcome, "editor");

    return check_outcome(
        checked, editor ? fill_editor(checked, text, is(editor, "whole")) : json_incref(outcome),
        failure);
}
