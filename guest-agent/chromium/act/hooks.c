#include "guest-agent/chromium/act/hooks.h"

#include "common/clock.h"
#include "common/fields.h"
#include "guest-agent/chromium/cdp/active.h"
#include "guest-agent/chromium/events/witness.h"
#include "guest-agent/chromium/read/view.h"
#include "guest-agent/desktop/task.h"
#include "guest-agent/input/page.h"

enum {
    PATIENCE_MS = 6000, /* a little longer than input's own */
    FRAME_MS = 1500,
    HUNG_FRAME_MS = 20,
    /* Then round trips take over: a list that drops down keeps a click's end from the page. */
    CLICK_MS = 10,
};

struct asked {
    struct page_request request;
    page_reply *done;
    void *user;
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

/* What fades in is still hidden at its animation's start, so that takes another frame or two. The
 * last task follows those that the page has posted, which a frame and a press would overtake. */
static const char next_frame[] =
    "document.hidden || new Promise(done => {"
    "  const limit = AbortSignal.timeout(200);"
    "  const follow = animations => {"
    "    const fresh = animations.filter(a => a.playState == 'running' && a.currentTime === 0);"
    "    if (!fresh.length || limit.aborted) return scheduler.postTask(done);"
    "    requestAnimationFrame(() => follow(fresh));"
    "  };"
    "  limit.onabort = () => done();"
    "  requestAnimationFrame(() => follow(document.getAnimations()));"
    "})";

/* Input reaches the page by way of another thread than a command does. Hence two round trips. */
static void catch_up(Target *page, const struct page_request *request, int64_t deadline)
{
    json_auto_t *world =
        ask(page, "Page.createIsolatedWorld",
            json_pack("{ssss}", "frameId", page->frame, "worldName", TARGET_WORLD), deadline);
    if (!world)
        return;
    json_decref(
        ask(page, "Runtime.evaluate",
            json_pack("{ss sI sb}", "expression", request->kind == PAGE_INPUT ? "0" : next_frame,
                      "contextId", get_int(world, "executionContextId"), "awaitPromise", true),
            deadline));
    await_frames(page);
}

static bool await_click(Target *page, const struct page_request *request)
{
    if (witness_has_pointer_at(page, request->at.x, request->at.y))
        TASK_UNTIL(witness_saw_click(page, request->since_ms) || !can_answer(page),
                   clock_ms() + CLICK_MS);
    if (!witness_saw_click(page, request->since_ms))
        return false;

    json_auto_t *reply =
        ask(page, "Runtime.evaluate", json_pack("{ss}", "expression", "0"), clock_ms() + CLICK_MS);
    return reply;
}

static bool turn_wheel(Target *page, const struct page_request *request, int64_t deadline)
{
    struct position at = { request->at.x, request->at.y };
    struct view view;

    if (!view_of_page(page, deadline, &view) || !view_shows(&view, at))
        return false;
    json_decref(ask(page, "Input.dispatchMouseEvent",
                    json_pack("{ss sf sf si si}", "type", "mouseWheel", "x",
                              view_from_screen(&view, at).x, "y", view_from_screen(&view, at).y,
                              "deltaX", request->by.x, "deltaY", request->by.y),
                    deadline));
    return true;
}

static bool perform(const struct page_request *request)
{
    int64_t deadline = clock_ms() + PATIENCE_MS;
    g_autoptr(Tab) tab = active_hold(deadline);
    g_autoptr(Target) page = tab && can_answer(tab->page) ? target_hold(tab->page) : NULL;

    if (!page)
        return false;
    if (request->kind == PAGE_CLICK)
        return await_click(page, request);
    if (request->kind == PAGE_OWN_MENU)
        return witness_saw_own_menu(page, request->since_ms, clock_ms() + FRAME_MS);
    if (request->kind == PAGE_WHEEL)
        return turn_wheel(page, request, deadline);
    catch_up(page, request, deadline);
    return true;
}

static void answer(void *user)
{
    g_autofree struct asked *asked = user;

    asked->done(perform(&asked->request), asked->user);
}

static void serve(struct page_request request, page_reply *done, void *user)
{
    struct asked asked = { request, done, user };

    task_start(answer, g_memdup2(&asked, sizeof(asked)));
}

void hooks_install(void)
{
    page_use_server(serve);
}
