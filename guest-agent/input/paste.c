#include "guest-agent/input/paste.h"

#include <X11/Xatom.h>
#include <X11/keysym.h>

#include "guest-agent/input/barrier.h"
#include "guest-agent/input/keyboard.h"
#include "guest-agent/input/program.h"
#include "guest-agent/input/seat.h"
#include "guest-agent/input/selection.h"

enum {
    DELIVERY_MS = 2000,
    /* A program may ask for the text more than once in one paste. */
    AGAIN_MS = 100,
    MAX_DELIVERIES = 10,
};

static bool is_delivered(const XEvent *event, void *before)
{
    return selection_count_deliveries() != *(unsigned *)before;
}

/* Shift+Insert pastes in every toolkit and terminal, where Ctrl+V does not. */
static int press_paste(void)
{
    static const struct chord chord = { { XK_Shift_L, XK_Insert }, 2 };
    struct grip grip = { 0 };
    int r = barrier_wait_for_keys();
    unsigned before = selection_count_deliveries();

    keyboard_begin_text();
    r = r ?: keyboard_press(&chord, &grip);
    keyboard_unpress(&grip);
    keyboard_end_text();
    r = r ?: barrier_wait_for_keys();
    if (r == 0 && (r = seat_wait(is_delivered, &before, DELIVERY_MS)) == -ETIMEDOUT)
        return -ENODATA;
    for (int count = 0; r == 0 && count < MAX_DELIVERIES; count++) {
        before = selection_count_deliveries();
        (void)barrier_wait(0);
        if (seat_wait(is_delivered, &before, AGAIN_MS) < 0)
            break;
    }
    return r;
}

int paste_send(const char *text)
{
    int r = barrier_require_focus();
    /* A terminal pastes the primary selection. Other programs would unselect on losing it. */
    const Atom selections[] = { seat_atom("CLIPBOARD"), XA_PRIMARY };
    size_t count = program_with_focus().is_terminal ? 2 : 1;
    GPtrArray *before[2] = { NULL };

    if (r < 0)
        return r;
    for (size_t i = 0; i < count; i++) {
        before[i] = selection_copy(selections[i]);
        selection_offer(selections[i], selection_forms_of(text));
    }
    r = press_paste();
    for (size_t i = 0; i < count; i++)
        selection_offer(selections[i], before[i]);
    return r;
}
