#include "guest-agent/input/pointer.h"

#include <X11/XKBlib.h>
#include <X11/extensions/XTest.h>
#include <glib.h>
#include <stdlib.h>

#include "common/clock.h"
#include "guest-agent/input/barrier.h"
#include "guest-agent/input/program.h"
#include "guest-agent/input/seat.h"

enum {
    /* Chromium joins presses within 500 ms and 2 px, GTK within 400 ms and 5 px. */
    DOUBLE_CLICK_MS = 510,
    DOUBLE_CLICK_PIXELS = 8,
    /* Chromium takes two presses with one timestamp for one. */
    CLICK_GAP_MS = 3,
    /* No key sets this modifier and no page can see it. */
    MARK_MASK = Mod3Mask,
};

struct press {
    enum button button;
    struct point at;
    struct program program;
    int64_t time_ms;
    bool is_marked;
};

static GHashTable *masks; /* sender to the buttons that it holds, as RFB counts them */
static unsigned buttons_down;
static GArray *recent; /* the presses that a program could still join to the next, newest first */

void pointer_start(void)
{
    masks = g_hash_table_new(NULL, NULL);
    recent = g_array_new(FALSE, FALSE, sizeof(struct press));
}

struct point pointer_position(void)
{
    struct point at = { 0, 0 };

    xdo_get_mouse_location(seat.xdo, &at.x, &at.y, NULL);
    return at;
}

/* Not libxdo's move: that warps the pointer, which makes no raw motion for the viewer to follow. */
void pointer_move(struct point to)
{
    XTestFakeMotionEvent(seat.display, DefaultScreen(seat.display), to.x, to.y, CurrentTime);
}

static unsigned mask_of(enum button button)
{
    return 1U << (button - 1);
}

static unsigned held_by(int64_t sender)
{
    return GPOINTER_TO_UINT(g_hash_table_lookup(masks, GSIZE_TO_POINTER(sender)));
}

static void hold(int64_t sender, unsigned buttons)
{
    unsigned wanted = 0;
    GHashTableIter senders;
    void *mask;

    if (buttons)
        g_hash_table_insert(masks, GSIZE_TO_POINTER(sender), GUINT_TO_POINTER(buttons));
    else
        g_hash_table_remove(masks, GSIZE_TO_POINTER(sender));
    g_hash_table_iter_init(&senders, masks);
    while (g_hash_table_iter_next(&senders, NULL, &mask))
        wanted |= GPOINTER_TO_UINT(mask);

    for (int button = BUTTON_LEFT; button <= BUTTON_FORWARD; button++) {
        if (wanted & ~buttons_down & mask_of(button))
            xdo_mouse_down(seat.xdo, CURRENTWINDOW, button);
        if (~wanted & buttons_down & mask_of(button))
            xdo_mouse_up(seat.xdo, CURRENTWINDOW, button);
    }
    buttons_down = wanted;
}

void pointer_lift(enum button button)
{
    hold(SENDER_AGENT, held_by(SENDER_AGENT) & ~mask_of(button));
}

static void push(enum button button)
{
    pointer_lift(button);
    hold(SENDER_AGENT, held_by(SENDER_AGENT) | mask_of(button));
}

static struct press *press_at(guint index)
{
    return &g_array_index(recent, struct press, index);
}

static void remember(struct press press)
{
    XSync(seat.display, False);
    press.time_ms = clock_ms();
    g_array_prepend_val(recent, press);
    while (press_at(recent->len - 1)->time_ms + DOUBLE_CLICK_MS < press.time_ms)
        g_array_remove_index(recent, recent->len - 1);
}

/* A program knows nothing of the presses that went to others in between. */
static const struct press *last_press_on(const struct program *program)
{
    for (guint i = 0; i < recent->len; i++)
        if (press_at(i)->program.window == program->window ||
            (press_at(i)->program.is_browser && program->is_browser))
            return press_at(i);
    return NULL;
}

/* Programs go by the time between two presses, so all that parts them is a wait. Chromium also
 * wants the same modifiers on both, which spares the wait, unless the press must focus it: the
 * window manager ignores a press with a modifier. */
static int part_from_last(struct press *press)
{
    const struct press *last = last_press_on(&press->program);
    int64_t left = last ? last->time_ms + DOUBLE_CLICK_MS - clock_ms() : 0;

    if (left <= 0 || press->button != last->button ||
        abs(press->at.x - last->at.x) > DOUBLE_CLICK_PIXELS ||
        abs(press->at.y - last->at.y) > DOUBLE_CLICK_PIXELS)
        return 0;
    if (!press->program.is_browser || press->program.window != program_with_focus().window)
        return seat_pause((int)left);
    press->is_marked = !last->is_marked;
    return 0;
}

int pointer_press(enum button button, int count)
{
    struct press press = { button, pointer_position(), program_under_pointer() };
    int r = part_from_last(&press);

    if (r < 0)
        return r;
    if (press.is_marked)
        XkbLockModifiers(seat.display, XkbUseCoreKbd, MARK_MASK, MARK_MASK);
    /* The server keeps the gaps. A click that queues behind one that the window manager still
     * holds can be lost, so each is let through before the next is sent. */
    for (int i = 1; i < count; i++) {
        XTestFakeButtonEvent(seat.display, button, True, CurrentTime);
        XTestFakeButtonEvent(seat.display, button, False, CLICK_GAP_MS);
        barrier_wait_for_window_manager();
    }
    push(button);
    if (press.is_marked)
        XkbLockModifiers(seat.display, XkbUseCoreKbd, MARK_MASK, 0);
    remember(press);
    return 0;
}

bool pointer_last_pressed_browser(struct point *at)
{
    if (recent->len == 0)
        return false;
    *at = press_at(0)->at;
    return press_at(0)->program.is_browser;
}

bool pointer_is_dragging(void)
{
    return held_by(SENDER_AGENT) != 0;
}

void pointer_turn_wheel(enum button direction)
{
    push(direction);
    pointer_lift(direction);
}

void pointer_human(int64_t sender, struct point at, unsigned buttons)
{
    bool clicks = buttons & ~held_by(sender) & mask_of(BUTTON_LEFT);

    pointer_move(at);
    hold(sender, buttons & (2 * mask_of(BUTTON_FORWARD) - 1));
    if (clicks)
        remember((struct press){ BUTTON_LEFT, at, program_under_pointer() });
}

void pointer_release(int64_t sender)
{
    hold(sender, 0);
}
