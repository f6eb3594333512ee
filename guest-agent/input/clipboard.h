/* The guest's own clipboard: X's CLIPBOARD selection, as text. */
#pragma once

#include "common/failure.h"

enum {
    CLIPBOARD_MAX_BYTES = 1 << 20
};

/* `on_change` runs on the input thread when a program of the guest's copies something. */
void clipboard_start(void (*on_change)(void));

/* Valid UTF-8, which is empty if the clipboard holds no text. */
int clipboard_get(char **text, struct failure *failure);
void clipboard_put(const char *text);

/* Empties the clipboard and every other place from which a program can paste. */
void clipboard_clear(void);
