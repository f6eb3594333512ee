/* The elements that refs stand for: surface.h's `resolve` and the checks that follow it. */
#pragma once

#include "guest-agent/chromium/read/element.h"
#include "guest-agent/chromium/read/view.h"
#include "guest-agent/surface/surface.h"

enum {
    RESOLVE_MS = 10 * 1000
};

typedef struct resolved {
    Subject subject;
    Element *element;
    Target *page;
    int64_t deadline; /* for all that is done with it */

    /* hit.h's. */
    struct view view;
    GArray *enclosures;
    json_t *place, *expected;
    Command *press;
} Resolved;

static inline Resolved *resolved_of(Subject *subject)
{
    return (Resolved *)subject;
}

Subject *resolve_ref(Ref *ref, struct failure *failure);
void resolve_release(Subject *subject);
bool resolve_may_change_name(Subject *subject);
bool resolve_is_in_row(Subject *subject);
int resolve_require_usable(Subject *subject, struct failure *failure);

/* Whether a script of data/scripts yields true for it. */
bool resolved_is(const Resolved *resolved, const char *function);

/* Whether the page has gone on to a dialog or another document, and will not answer. */
bool resolved_has_moved_on(const Resolved *resolved);

/* element_call that gives up when that happens. */
json_t *resolved_ask(const Resolved *resolved, const char *function, json_t *arguments);

/* Says why a script on the element gave no answer. */
int resolved_explain_silence(const Resolved *resolved, struct failure *failure);

/* Takes what a script yielded: NULL for no answer, a string for what is wrong, or anything else. */
int resolved_judge(const Resolved *resolved, json_t *outcome, struct failure *failure);
