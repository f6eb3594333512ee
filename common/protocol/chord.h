/* Key names, as people and models spell them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/fields.h"

enum {
    CHORD_MAX_KEYS = 8
};

/* Keys that are held together: X keysyms in the order of pressing, modifiers first. */
struct chord {
    uint32_t keysyms[CHORD_MAX_KEYS];
    size_t count;
};

/* Reads field `name`: "ctrl+l" or ["ctrl", "l"]. Empty if the field is absent or at fault. */
struct chord chord_read(struct fields *f, const char *name);

/* The same, for a field that may be empty and may name only modifiers. */
struct chord chord_read_modifiers(struct fields *f, const char *name);

/* The one spelling of a chord, which chord_read reads back unchanged. */
char *chord_format(const struct chord *chord);

/* Whether the chord puts a character into a text field, and so may be part of a secret. */
bool chord_types_character(const struct chord *chord);

/* Whether it is a keysym at all, and one that is safe to press. */
bool keysym_is_key(uint32_t keysym);
bool keysym_is_modifier(uint32_t keysym);

/* The keysym that programs read as this character. */
uint32_t keysym_from_character(uint32_t character);
