#include "guest-agent/browser/hooks.h"

#include "common/clock.h"
#include "common/fields.h"
#include "guest-agent/browser/active.h"
#include "guest-agent/browser/view.h"
#include "guest-agent/desktop/task.h"
#include "guest-agent/input/input.h"

enum {
    PATIENCE_MS = 6000, /* a little longer than input's own */
    FRAME_MS = 1500,
    HUNG_FRAME_MS = 20,
};

struct errand {
    input_done *done;
    void *user;
    bool frame;
    struct position at, by;
};

/* While a navigation waits for its answer, the browser holds back commands for the renderer. */
static bool can_answer(const Target *page)
{
    return target_is_running(page) && !page->tab->leaving;
}

static json_t *ask(Target *page, const char *method, json_t *params, int64_t deadline)
{
    g_autoptr(Command) command = devtools_begin(page->session, method, params);

    TASK_UNTIL(command->done || !can_answer(page), deadline);
    return g_steal_pointer(&command->result);
}

static Target *hold_active_page(int64_t deadline)
{
    g_autoptr(Tab) tab = active_hold(deadline);

    return tab && can_answer(tab->page) ? target_hold(tab->page) : NULL;
}

/* A frame in another process takes the focus only once it has handled the click. One that hangs,
 * as an advertisement may, is waited for once. */
static void await_frames(Target *page)
{
    g_autoptr(GPtrArray) frames = g_ptr_array_new_with_free_func((GDestroyNotify)target_release);
    g_autoptr(GPtrArray) commands = g_ptr_array_new();
    int64_t began = clock_ms();

    for (const GList *link = tabs_targets(); link; link = link->next) {
        Target *frame = link->data;

        if (!frame->parent || frame->tab != page->tab || !target_is_running(frame))
            continue;
        g_ptr_array_add(frames, target_hold(frame));
        g_ptr_array_add(commands, devtools_begin(frame->session, "Runtime.evaluate",
                                                 json_pack("{ss}", "expression", "0")));
    }
    for (size_t i = 0; i < frames->len; i++) {
        g_autoptr(Command) command = commands->pdata[i];
        Target *frame = frames->pdata[i];

        frame->hangs = !TASK_UNTIL(command->done || !can_answer(frame),
                                   began + (frame->hangs ? HUNG_FRAME_MS : FRAME_MS));
    }
}

static void run_catch_up(void *user)
{
    static const char next_frame[] = "document.hidden || new Promise(done => {"
                                     "  AbortSignal.timeout(200).onabort = () => done();"
                                     "  requestAnimationFrame(done);"
                                     "})";
    g_autofree struct errand *errand = user;
    int64_t deadline = clock_ms() + PATIENCE_MS;
    g_autoptr(Target) page = hold_active_page(deadline);
    json_auto_t *world =
        page ? ask(page, "Page.createIsolatedWorld",
                   json_pack("{ssss}", "frameId", page->frame, "worldName", TARGET_WORLD), deadline)
             : NULL;

    if (world)
        json_decref(
            ask(page, "Runtime.evaluate",
                json_pack("{ss sI sb}", "expression", errand->frame ? next_frame : "0", "contextId",
                          get_int(world, "executionContextId"), "awaitPromise", true),
                deadline));
    if (world)
        await_frames(page);
    errand->done(true, errand->user);
}

static void run_wheel(void *user)
{
    g_autofree struct errand *errand = user;
    int64_t deadline = clock_ms() + PATIENCE_MS;
    g_autoptr(Target) page = hold_active_page(deadline);
    struct view view;
    bool on_page =
        page && view_of_frame(page, page->frame, deadline, &view) && view_shows(&view, errand->at);

    if (on_page)
        json_decref(ask(page, "Input.dispatchMouseEvent",
                        json_pack("{ss sf sf sf sf}", "type", "mouseWheel", "x",
                                  (errand->at.x - view.origin.x) / view.zoom, "y",
                                  (errand->at.y - view.origin.y) / view.zoom, "deltaX",
                                  errand->by.x, "deltaY", errand->by.y),
                        deadline));
    errand->done(on_page, errand->user);
}

static void catch_up(bool frame, input_done *done, void *user)
{
    struct errand errand = { .done = done, .user = user, .frame = frame };

    task_start(run_catch_up, g_memdup2(&errand, sizeof(errand)));
}

static void wheel(int x, int y, int dx, int dy, input_done *done, void *user)
{
    struct errand errand = { .done = done, .user = user, .at = { x, y }, .by = { dx, dy } };

    task_start(run_wheel, g_memdup2(&errand, sizeof(errand)));
}

void hooks_install(void)
{
    static const struct input_browser hooks = { catch_up, wheel };

    input_use_browser(&hooks);
}
