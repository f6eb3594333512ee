#include "guest-agent/input/accent.h"

#include <glib.h>
#include <xkbcommon/xkbcommon.h>

#include "common/protocol/chord.h"

/* In the order of their keysyms, from dead_grave to dead_ogonek. */
static const struct accent {
    gunichar combining, alone;
} accents[] = {
    { 0x300, '`' },   { 0x301, '\'' },  { 0x302, '^' },   { 0x303, '~' },  { 0x304, 0xaf },
    { 0x306, 0x2d8 }, { 0x307, 0x2d9 }, { 0x308, '"' },   { 0x30a, 0xb0 }, { 0x30b, 0x2dd },
    { 0x30c, 0x2c7 }, { 0x327, 0xb8 },  { 0x328, 0x2db },
};

/* One is enough: one person has control at a time. */
static const struct accent *waiting;

uint32_t accent_apply(uint32_t keysym)
{
    uint32_t index = keysym - XKB_KEY_dead_grave;
    const struct accent *pressed = index < G_N_ELEMENTS(accents) ? &accents[index] : NULL;
    gunichar composed;

    if (keysym_is_modifier(keysym))
        return keysym;

    const struct accent *before = g_steal_pointer(&waiting);
    if (before && (pressed == before || keysym == XKB_KEY_space))
        return keysym_from_character(before->alone);
    if (pressed) {
        waiting = pressed;
        return 0;
    }
    if (before && g_unichar_compose(xkb_keysym_to_utf32(keysym), before->combining, &composed))
        return keysym_from_character(composed);
    return keysym;
}

void accent_forget(void)
{
    waiting = NULL;
}
