#include "guest-agent/input/barrier.h"

#include "guest-agent/input/page.h"
#include "guest-agent/input/program.h"
#include "guest-agent/input/seat.h"

enum {
    PATIENCE_MS = 5000,
    KEYS_TIMEOUT_MS = 20000,
    MAX_FOCUS_CHANGES = 4
};

static bool program_hangs, page_hangs, window_manager_hangs;

void barrier_reset(void)
{
    program_hangs = page_hangs = window_manager_hangs = false;
}

void barrier_wait_for_window_manager(void)
{
    if (!window_manager_hangs)
        window_manager_hangs = program_ping_window_manager(PATIENCE_MS) < 0;
}

static void wait_for_window(const struct program *program)
{
    if (!program_hangs)
        program_hangs = program_ping(program, PATIENCE_MS) < 0;
}

static void wait_for_program(const struct program *program, unsigned flags)
{
    wait_for_window(program);
    if (!program->is_browser || program_hangs || page_hangs)
        return;
    /* A page hands back what it does not use: the browser acts on ctrl+l, or opens a menu, only
     * after that. */
    page_hangs =
        page_ask((struct page_request){ flags & BARRIER_FRAME ? PAGE_FRAME : PAGE_INPUT }) < 0;
    wait_for_window(program);
}

int barrier_wait(unsigned flags)
{
    /* The window manager holds a press back until it has focused the window. */
    if (flags & BARRIER_POINTER)
        barrier_wait_for_window_manager();

    struct program focused = program_with_focus();
    if (flags & BARRIER_POINTER) {
        struct program pointed = program_under_pointer();

        if (pointed.window != focused.window)
            wait_for_program(&pointed, flags);
    }
    for (int changes = 0; changes <= MAX_FOCUS_CHANGES; changes++) {
        Window before = focused.window;

        wait_for_program(&focused, flags);
        barrier_wait_for_window_manager();
        focused = program_with_focus();
        if (focused.window == before)
            break;
    }
    return seat_is_cancelled() ? -ECANCELED : 0;
}

int barrier_require_focus(void)
{
    if (program_with_focus().window != None)
        return 0;

    int r = barrier_wait(0);
    return r == 0 && program_with_focus().window == None ? -ENXIO : r;
}

int barrier_wait_for_keys(void)
{
    struct program focused = program_with_focus();
    int r = program_ping(&focused, KEYS_TIMEOUT_MS);

    return seat_is_cancelled() ? -ECANCELED : r;
}
