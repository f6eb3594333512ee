/* Keys, and who holds them. A key is down for as long as any sender holds it. */
#pragma once

#include "common/protocol/chord.h"
#include "guest-agent/input/keymap.h"

/* The keys that one chord pressed. */
struct grip {
    KeyCode codes[CHORD_MAX_KEYS + 1];
    size_t count;
};

void keyboard_start(void);

/* Presses the agent's chord, with Shift if a key needs it. Fails as keymap_provide does, and has
 * then pressed nothing. */
int keyboard_press(const struct chord *chord, struct grip *grip);

/* Lets go in reverse order. Modifiers that the agent held before the chord stay down. */
void keyboard_unpress(struct grip *grip);

/* Lets go of a chord that the agent pressed in an earlier action. */
void keyboard_lift(const struct chord *chord);

/* An RFB key event. The keysym is what the person means, whatever Shift and Caps Lock say. */
void keyboard_human(int64_t sender, uint32_t keysym, bool down);

void keyboard_release(int64_t sender);
bool keyboard_has_modifiers(void);

/* Alt that goes down and up with no key between moves the focus to a program's menu. This puts a
 * harmless key between, for when that is not what its holder meant. */
void keyboard_mask_alt(void);

/* Between these two, no held modifier or lock has any effect, and keyboard_tap types exactly. */
void keyboard_begin_text(void);
void keyboard_tap(struct key key);
void keyboard_end_text(void);
