/* The check that precedes every action on a ref. Call these from a task. */
#pragma once

#include "guest-agent/chromium/read/element.h"
#include "guest-agent/outline/refs.h"

enum {
    CHECK_MS = 10 * 1000
};

/* An element that has passed. */
typedef struct checked {
    Ref *ref;
    Element *element;
    Target *page;
    bool is_disabled;
    int64_t deadline; /* for what follows */
} Checked;

void checked_free(Checked *checked);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Checked, checked_free)

/* Refuses unless the element is in the active tab, is what the agent read, and no picker or prompt
 * keeps input from its page. */
Checked *check_ref(const char *name, struct failure *failure);

/* For an action without the pointer: also refuses an element behind a modal dialog. */
Checked *check_usable(const char *name, struct failure *failure);

/* Says why a script on the element gave no answer. */
int check_explain_silence(const Checked *checked, struct failure *failure);

/* Takes what a script yielded: NULL for no answer, a string for what is wrong, or anything else. */
int check_outcome(const Checked *checked, json_t *outcome, struct failure *failure);
