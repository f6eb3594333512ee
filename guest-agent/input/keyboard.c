#include "guest-agent/input/keyboard.h"

#include <X11/XKBlib.h>
#include <X11/extensions/XTest.h>
#include <X11/keysym.h>
#include <glib.h>
#include <xkbcommon/xkbcommon.h>

#include "guest-agent/input/accent.h"
#include "guest-agent/input/seat.h"

enum {
    KEYCODES = 256,
    MAX_HOLDS = 512,
    NUM_LOCK_MASK = Mod2Mask
};

struct hold {
    int64_t sender;
    KeyCode code;
    uint32_t keysym; /* as it was pressed */
};

static GArray *holds;
static bool is_down[KEYCODES];
static unsigned locks_before_text;

static void send_key(KeyCode code, bool down)
{
    if (code && is_down[code] != down)
        XTestFakeKeyEvent(seat.display, code, down, CurrentTime);
    is_down[code] = down;
}

static KeyCode shift_code(void)
{
    return keymap_find(XK_Shift_L).code;
}

void keyboard_start(void)
{
    holds = g_array_new(FALSE, FALSE, sizeof(struct hold));
    keymap_start();
    /* The first XTEST key makes the server announce a new keyboard. Do it before programs listen.
     */
    send_key(shift_code(), true);
    send_key(shift_code(), false);
}

static struct hold *hold_at(size_t index)
{
    return &g_array_index(holds, struct hold, index);
}

static int find_hold(int64_t sender, KeyCode code)
{
    for (guint i = 0; i < holds->len; i++)
        if (hold_at(i)->sender == sender && hold_at(i)->code == code)
            return (int)i;
    return -1;
}

static bool is_held(KeyCode code)
{
    for (guint i = 0; i < holds->len; i++)
        if (hold_at(i)->code == code)
            return true;
    return false;
}

static bool is_shift(uint32_t keysym)
{
    return keysym == XK_Shift_L || keysym == XK_Shift_R;
}

/* Whether Ctrl, Alt or Super is held, which makes a key a command. */
static bool is_commanding(void)
{
    for (guint i = 0; i < holds->len; i++)
        if (keysym_is_modifier(hold_at(i)->keysym) && !is_shift(hold_at(i)->keysym))
            return true;
    return false;
}

bool keyboard_has_modifiers(void)
{
    for (guint i = 0; i < holds->len; i++)
        if (keysym_is_modifier(hold_at(i)->keysym))
            return true;
    return false;
}

static unsigned read_locks(void)
{
    XkbStateRec state = { 0 };

    XkbGetState(seat.display, XkbUseCoreKbd, &state);
    return state.locked_mods;
}

static void set_locks(unsigned locks)
{
    XkbLockModifiers(seat.display, XkbUseCoreKbd, XkbAllModifiersMask, locks);
}

/* With auto-repeat off, a second press of a key that is down would be dropped. */
static void strike(KeyCode code)
{
    send_key(code, false);
    send_key(code, true);
}

static void add_hold(int64_t sender, struct key key, uint32_t keysym)
{
    struct hold hold = { sender, key.code, keysym };
    bool needs_num_lock = key.level == LEVEL_NUM_LOCK;
    unsigned locks = needs_num_lock ? read_locks() : 0;

    if (find_hold(sender, key.code) < 0)
        g_array_append_val(holds, hold);
    if (needs_num_lock)
        set_locks(locks | NUM_LOCK_MASK);
    if (keysym_is_modifier(keysym))
        send_key(key.code, true);
    else
        strike(key.code);
    if (needs_num_lock)
        set_locks(locks);
}

static void drop_hold(int index)
{
    if (index < 0)
        return;

    KeyCode code = hold_at(index)->code;
    g_array_remove_index(holds, index);
    send_key(code, is_held(code));
}

static bool has_keys(const struct chord *chord)
{
    for (size_t i = 0; i < chord->count; i++)
        if (!keymap_find(chord->keysyms[i]).code)
            return false;
    return true;
}

static int provide_chord(const struct chord *chord)
{
    struct chord wanted = *chord;

    /* With a missing key first, the whole chord is bound in one go. */
    for (size_t i = 0; i < wanted.count; i++)
        if (!keymap_find(wanted.keysyms[i]).code) {
            wanted.keysyms[i] = wanted.keysyms[0];
            wanted.keysyms[0] = chord->keysyms[i];
            break;
        }

    int r = has_keys(chord) ? 0 : keymap_provide(wanted.keysyms, (int)wanted.count);
    if (r < 0)
        return r;
    return has_keys(chord) ? 0 : -ENOSPC;
}

static void grip_key(struct grip *grip, uint32_t keysym)
{
    struct key key = keymap_find(keysym);

    if (keysym_is_modifier(keysym) && find_hold(SENDER_AGENT, key.code) >= 0)
        return;
    add_hold(SENDER_AGENT, key, keysym);
    grip->codes[grip->count++] = key.code;
}

int keyboard_press(const struct chord *chord, struct grip *grip)
{
    int r = provide_chord(chord);

    if (r < 0)
        return r;
    for (size_t i = 0; i < chord->count; i++) {
        uint32_t keysym = chord->keysyms[i];

        if (is_commanding())
            keysym = xkb_keysym_to_lower(keysym);
        if (!keymap_find(keysym).code)
            keysym = chord->keysyms[i];
        if (keymap_find(keysym).level == LEVEL_SHIFT)
            grip_key(grip, XK_Shift_L);
        grip_key(grip, keysym);
    }
    return 0;
}

void keyboard_unpress(struct grip *grip)
{
    while (grip->count > 0)
        drop_hold(find_hold(SENDER_AGENT, grip->codes[--grip->count]));
}

void keyboard_lift(const struct chord *chord)
{
    for (size_t i = chord->count; i-- > 0;) {
        struct key key = keymap_find(chord->keysyms[i]);

        drop_hold(find_hold(SENDER_AGENT, key.code));
        if (key.level == LEVEL_SHIFT)
            drop_hold(find_hold(SENDER_AGENT, shift_code()));
    }
}

void keyboard_mask_alt(void)
{
    KeyCode control = keymap_find(XK_Control_R).code;

    if (!is_down[keymap_find(XK_Alt_L).code] && !is_down[keymap_find(XK_Alt_R).code])
        return;
    strike(control);
    send_key(control, is_held(control));
}

/* Puts the keys back as their holders have them. */
static void restore_modifiers(void)
{
    send_key(shift_code(), is_held(shift_code()));
    for (guint i = 0; i < holds->len; i++)
        if (keysym_is_modifier(hold_at(i)->keysym))
            send_key(hold_at(i)->code, true);
}

static void press_for_human(int64_t sender, uint32_t keysym)
{
    keymap_refresh();
    if (holds->len >= MAX_HOLDS || keymap_provide(&keysym, 1) < 0)
        return;

    struct key key = keymap_find(keysym);
    bool is_character = !g_unichar_iscntrl(xkb_keysym_to_utf32(keysym));
    unsigned locks = read_locks();

    if (locks)
        set_locks(0);
    if (key.level == LEVEL_SHIFT && !keysym_is_modifier(keysym)) {
        if (!is_down[keymap_find(XK_Shift_R).code])
            send_key(shift_code(), true);
    } else if (is_character && key.level != LEVEL_ANY && !is_commanding()) {
        send_key(shift_code(), false);
        send_key(keymap_find(XK_Shift_R).code, false);
    }
    add_hold(sender, key, keysym);
    restore_modifiers();
    if (locks)
        set_locks(locks);
}

void keyboard_human(int64_t sender, uint32_t keysym, bool down)
{
    /* The viewer's keyboard has applied these already. */
    if (!keysym_is_key(keysym) || keysym == XK_Caps_Lock || keysym == XK_Num_Lock ||
        keysym == XK_ISO_Level3_Shift)
        return;
    if (down) {
        uint32_t meant = accent_apply(keysym);

        if (meant)
            press_for_human(sender, meant);
        if (!meant || meant == keysym)
            return;
        keysym = meant; /* no release will come under this name */
    }

    /* A key may go down as "?" and come up as "/", or down as "É" and up as "é". */
    int index = find_hold(sender, keymap_find(keysym).code);
    for (guint i = 0; index < 0 && i < holds->len; i++)
        if (hold_at(i)->sender == sender &&
            xkb_keysym_to_lower(hold_at(i)->keysym) == xkb_keysym_to_lower(keysym))
            index = (int)i;
    drop_hold(index);
}

void keyboard_release(int64_t sender)
{
    accent_forget();
    for (int i = (int)holds->len - 1; i >= 0; i--) {
        if (hold_at(i)->sender != sender)
            continue;
        if (hold_at(i)->keysym == XK_Alt_L || hold_at(i)->keysym == XK_Alt_R)
            keyboard_mask_alt();
        drop_hold(i);
    }
}

void keyboard_begin_text(void)
{
    keyboard_mask_alt();
    for (guint i = 0; i < holds->len; i++)
        if (keysym_is_modifier(hold_at(i)->keysym))
            send_key(hold_at(i)->code, false);
    locks_before_text = read_locks();
    if (locks_before_text)
        set_locks(0);
}

void keyboard_tap(struct key key)
{
    send_key(shift_code(), key.level == LEVEL_SHIFT);
    strike(key.code);
    send_key(key.code, false);
}

void keyboard_end_text(void)
{
    restore_modifiers();
    if (locks_before_text)
        set_locks(locks_before_text);
}
