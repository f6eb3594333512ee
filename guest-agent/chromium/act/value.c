#include "guest-agent/chromium/act/value.h"

#include "common/fields.h"
#include "guest-agent/chromium/act/paste.h"
#include "guest-agent/chromium/act/resolve.h"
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
static void tap(const Resolved *resolved, const struct key *key)
{
    for (const char *const *type = NAMES("rawKeyDown", "keyUp"); *type; type++)
        json_decref(target_ask(resolved->page, "Input.dispatchKeyEvent",
                               json_pack("{ss ss ss si si}", "type", *type, "key", key->name,
                                         "code", key->code, "windowsVirtualKeyCode", key->number,
                                         "modifiers", key->modifiers),
                               resolved->deadline));
    json_decref(element_call(resolved->element, "reaction", NULL, resolved->deadline));
}

static json_t *read_back(const Resolved *resolved, const char *text, bool whole)
{
    if (whole)
        tap(resolved, &select_all);
    return element_call(resolved->element, "checkEditor", json_pack("[sb]", text, whole),
                        resolved->deadline);
}

static json_t *fill_editor(const Resolved *resolved, const char *text, bool whole)
{
    if (whole)
        tap(resolved, &select_all);
    if (*text)
        json_decref(paste_text(resolved->page, resolved->element, text, resolved->deadline));
    else
        tap(resolved, &backspace);

    json_t *problem = read_back(resolved, text, whole);
    if (!whole)
        return problem;
    /* Some editors take pasted text for markup. All of it is still selected. */
    if (json_is_string(problem) && *text &&
        paste_compose(resolved->page, text, resolved->deadline)) {
        json_decref(problem);
        problem = read_back(resolved, text, whole);
    }
    tap(resolved, &go_to_end);
    return problem;
}

/* The page may answer a change with a dialog or a navigation, and then says no more. */
static json_t *set(const Resolved *resolved, const char *text)
{
    g_autoptr(Command) command =
        element_begin(resolved->element, "setValue", json_pack("[s]", text));
    const Frame *frame = resolved->element->frame;

    TASK_UNTIL(command->done || !target_is_running(frame->target), resolved->deadline);
    if (element_value(command))
        return json_incref(element_value(command));
    return resolved->page->tab->dialog || (command->done && !command->result) ? json_null() : NULL;
}

int value_set(Subject *subject, const char *text, struct failure *failure)
{
    const Resolved *resolved = resolved_of(subject);
    json_auto_t *outcome = set(resolved, text);
    const char *editor = get_text(outcome, "editor");

    return resolved_judge(
        resolved, editor ? fill_editor(resolved, text, is(editor, "whole")) : json_incref(outcome),
        failure);
}

bool value_is_in_menu(Subject *subject)
{
    return resolved_is(resolved_of(subject), "isInDropDown");
}

int value_choose(Subject *subject, struct failure *failure)
{
    const Resolved *resolved = resolved_of(subject);

    return resolved_judge(resolved, resolved_ask(resolved, "chooseOption", NULL) ?: json_null(),
                          failure);
}
