/* Tabs and their targets: their lives, and commands for their renderers. */
#pragma once

#include "common/failure.h"
#include "guest-agent/chromium/cdp/devtools.h"

enum {
    TAB_ID_SHOWN = 8 /* how much of a tab's id the API uses */
};

/* A tab's page, or a frame in it that runs in another process. Counted: hold one across a wait. */
typedef struct target {
    char *session;
    char *frame;           /* the id of its top frame, and of the target itself */
    struct tab *tab;       /* held */
    struct target *parent; /* held; NULL for a page */
    GHashTable *frames;    /* the ids of the other frames in its process, to their origins */
    char *origin;
    char *world;       /* the unique id of our context in its top frame, once there is one */
    unsigned document; /* goes up when the top frame gets a new one */
    json_t *witnessed; /* witness.h's */
    json_t *chooser;   /* the page's last request for files */
    bool intercepts_chooser;
    bool gone, crashed;
    bool hangs; /* it left the last round trip for input unanswered */
} Target;

/* Counted too. */
typedef struct tab {
    char *id, *session;
    char *url, *title;
    Target *page; /* NULL at first, and once the tab is gone */
    int64_t window, place;
    bool in_front; /* in its window */
    bool gone;
    bool is_phone;
    json_t *dialog;    /* {type, message} while a JavaScript dialog is open */
    bool doubts_focus; /* the page may only believe that it has the keyboard: see prompt.c */

    /* The page's navigations. */
    bool loading;
    bool leaving;  /* the next document has been asked for and has not come */
    char *held_by; /* the approval that it waits for */
    unsigned commits, stops;
    char *loader;     /* of the document that it shows */
    char *load_error; /* of the latest, if it failed */

    json_t *errors, *logs, *failed_requests; /* console.h's */
} Tab;

Tab *tab_hold(Tab *tab);
void tab_release(Tab *tab);
Target *target_hold(Target *target);
void target_release(Target *target);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Tab, tab_release)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Target, target_release)

/* Asks a page, frame or worker for its console, its requests and its children. */
void target_follow_session(const char *session);

/* Whether its scripts can run, so that a command for its renderer may be answered. */
bool target_is_running(const Target *target);

/* devtools_ask that also gives up when the target stops running. */
json_t *target_ask(Target *target, const char *method, json_t *params, int64_t deadline);

/* The id of a JavaScript context in `frame` that the page's scripts cannot see, or 0. */
int64_t target_world(Target *target, const char *frame, int64_t deadline);

/* The value of `expression` there, once it is no longer a promise, or NULL. */
json_t *target_evaluate(Target *target, const char *frame, const char *expression,
                        int64_t deadline);

/* Explains why `target` gave no answer. */
int target_refuse(const Target *target, struct failure *failure);
int target_refuse_held(const char *approval, struct failure *failure);

#define TARGET_WORLD "mayfly"

/* A promise that the page has handed a frame to the compositor. A hidden page, or one that waits
 * for its style sheets, draws nothing: hence the time limit, at which it yields undefined. */
#define TARGET_AFTER_FRAME                                        \
    "new Promise(done => {"                                       \
    "  if (document.hidden) return done();"                       \
    "  AbortSignal.timeout(500).onabort = () => done();"          \
    "  requestAnimationFrame(() => requestAnimationFrame(done));" \
    "})"
