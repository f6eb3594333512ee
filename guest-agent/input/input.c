#include "guest-agent/input/input.h"

#include <glib.h>

#include "common/fields.h"
#include "common/text.h"
#include "guest-agent/desktop/task.h"
#include "guest-agent/input/barrier.h"
#include "guest-agent/input/clipboard.h"
#include "guest-agent/input/keyboard.h"
#include "guest-agent/input/menu.h"
#include "guest-agent/input/pointer.h"
#include "guest-agent/input/program.h"
#include "guest-agent/input/seat.h"

enum {
    MAX_WAITING_HUMAN_EVENTS = 1 << 16
};

struct job;
typedef int job_work(struct job *job);

/* Made and freed on the main loop. In between, all but `cancelled` is the input thread's. */
struct job {
    job_work *work;
    json_t *arguments, *result;
    struct call *call;
    atomic_bool cancelled;
    int error;
    struct failure *failure;
    enum haste haste;
    bool unawaited;
    bool done; /* of an action, which its task frees */
};

static GAsyncQueue *jobs;
static struct channel *keeper;
static atomic_bool is_announcing;
static atomic_bool person_waits; /* ends the wait behind a click that has had its answer */
static int clicks_under_way;     /* those that have had it */
static json_t *last_pointer;

static int work_act(struct job *job)
{
    int r = perform_action(job->arguments, job->haste, job->failure);
    struct point at = pointer_position();

    job->unawaited = r == PERFORM_UNAWAITED;
    job->result = json_pack("{sisi}", "x", at.x, "y", at.y);
    return r;
}

static int work_human(struct job *job)
{
    const json_t *event = job->arguments;
    int64_t sender = get_int(event, "client");

    if (json_object_get(event, "key"))
        keyboard_human(sender, (uint32_t)get_int(event, "key"), get_bool(event, "down"));
    else
        pointer_human(sender,
                      (struct point){ (int)CLAMP(get_int(event, "x"), 0, INT16_MAX),
                                      (int)CLAMP(get_int(event, "y"), 0, INT16_MAX) },
                      (unsigned)get_int(event, "buttons"));
    return 0;
}

static int work_release(struct job *job)
{
    pointer_release(get_int(job->arguments, "client"));
    keyboard_release(get_int(job->arguments, "client"));
    return 0;
}

static int work_clipboard_get(struct job *job)
{
    g_autofree char *text = NULL;
    int r = clipboard_get(&text, job->failure);

    if (r == 0)
        job->result = json_pack("{so}", "text", text_json(text ?: ""));
    return r;
}

static int work_clipboard_put(struct job *job)
{
    struct fields f = fields_open(job->arguments, "", NAMES("text", "client"), job->failure);

    fields_require(&f, "text");

    const char *text = fields_text(&f, "text", CLIPBOARD_MAX_BYTES, NULL);
    if (text)
        clipboard_put(text);
    return f.error;
}

static int work_clipboard_clear(struct job *job)
{
    clipboard_clear();
    return 0;
}

static void free_job(struct job *job)
{
    json_decref(job->arguments);
    json_decref(job->result);
    g_free(job->failure);
    g_free(job);
}

static gboolean finish(void *user)
{
    struct job *job = user;

    clicks_under_way += job->unawaited;
    if (job->work == work_act) {
        job->done = true;
        task_wake();
        return G_SOURCE_REMOVE;
    }
    if (job->error < 0)
        call_fail(job->call, job->failure);
    else
        call_reply(job->call, MESSAGE(job->result ? json_incref(job->result) : json_object()));
    free_job(job);
    return G_SOURCE_REMOVE;
}

static gboolean finish_click(void *unused)
{
    clicks_under_way--;
    task_wake();
    return G_SOURCE_REMOVE;
}

static void await_click(void)
{
    seat.cancelled = &person_waits;
    (void)barrier_wait(BARRIER_POINTER);
    seat.cancelled = NULL;
    g_idle_add_full(G_PRIORITY_DEFAULT, finish_click, NULL, NULL);
}

static bool has_job(const XEvent *event, void *user)
{
    return !event && g_async_queue_length(jobs) > 0;
}

static void *work(void *unused)
{
    while (seat_wait(has_job, NULL, -1) == 0) {
        struct job *job = g_async_queue_pop(jobs);

        job->failure = g_new0(struct failure, 1);
        seat.cancelled = &job->cancelled;
        job->error = job->work(job);
        seat.cancelled = NULL;
        /* An action's last question, for the pointer's place, has done this. */
        if (job->work != work_act)
            XSync(seat.display, False);

        bool unawaited = job->unawaited;
        g_idle_add_full(G_PRIORITY_DEFAULT, finish, job, NULL);
        if (unawaited)
            await_click();
    }
    return NULL;
}

static void cancel(void *user)
{
    ((struct job *)user)->cancelled = true;
    seat_wake();
}

static struct job *submit(struct job wanted, const json_t *arguments, struct call *call)
{
    struct job *job = g_memdup2(&wanted, sizeof(wanted));

    job->arguments = json_deep_copy(arguments);
    job->call = call;
    if (call) {
        job->cancelled = call_is_cancelled(call);
        call_on_cancel(call, cancel, job);
    }
    g_async_queue_push(jobs, job);
    seat_wake();
    return job;
}

int input_act(json_t *action, enum haste haste, struct failure *failure)
{
    person_waits = false;

    struct job *job =
        submit((struct job){ work_act, .cancelled = task_is_over(TASK_FOREVER), .haste = haste },
               action, NULL);

    json_decref(action);
    if (!TASK_UNTIL(job->done, TASK_FOREVER)) {
        cancel(job);
        task_join(&job->done);
    }

    int r = MIN(job->error, 0);
    if (r < 0)
        *failure = *job->failure;
    json_decref(last_pointer);
    last_pointer = g_steal_pointer(&job->result);
    free_job(job);
    return r;
}

json_t *input_pointer(void)
{
    return json_copy(last_pointer);
}

bool input_is_behind(void)
{
    return clicks_under_way > 0;
}

static void on_human(struct call *call, struct message *request, void *user)
{
    int waiting = g_async_queue_length(jobs);

    person_waits = true;
    /* A viewer that floods a hung program loses its events, and with them its holds. */
    if (waiting < MAX_WAITING_HUMAN_EVENTS)
        submit((struct job){ work_human }, request->body, call);
    else if (waiting == MAX_WAITING_HUMAN_EVENTS)
        submit((struct job){ work_release }, request->body, call);
    else
        call_refuse(call, 429, "too_much_input", "the guest is not taking input; wait for it");
}

static void on_release(struct call *call, struct message *request, void *user)
{
    submit((struct job){ work_release }, request->body, call);
}

static void on_clipboard_get(struct call *call, struct message *request, void *user)
{
    submit((struct job){ work_clipboard_get }, request->body, call);
}

static void on_clipboard_put(struct call *call, struct message *request, void *user)
{
    submit((struct job){ work_clipboard_put }, request->body, call);
}

static void on_clipboard_clear(struct call *call, struct message *request, void *user)
{
    submit((struct job){ work_clipboard_clear }, request->body, call);
}

static gboolean announce_clipboard(void *unused)
{
    is_announcing = false;
    channel_notify(keeper, "clipboard", MESSAGE(json_object()));
    return G_SOURCE_REMOVE;
}

static void on_clipboard_change(void)
{
    if (!atomic_exchange(&is_announcing, true))
        g_idle_add(announce_clipboard, NULL);
}

int input_start(const char *display, struct channel *channel, struct failure *failure)
{
    static const struct channel_op ops[] = {
        { "human", on_human },
        { "release", on_release },
        { "clipboard_get", on_clipboard_get },
        { "clipboard_put", on_clipboard_put },
        { "clipboard_clear", on_clipboard_clear },
        { NULL },
    };
    int r = seat_open(display, failure);

    if (r < 0)
        return r;
    keeper = channel;
    jobs = g_async_queue_new();
    program_start();
    keyboard_start();
    pointer_start();
    menu_start();
    clipboard_start(on_clipboard_change);
    XSync(seat.display, False);

    GThread *thread = g_thread_try_new("input", work, NULL, NULL);
    if (!thread)
        return fail_errno(failure, -EAGAIN, "cannot start the input thread");
    g_thread_unref(thread);
    channel_serve(channel, ops, NULL);
    return 0;
}
