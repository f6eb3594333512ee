/* Dead keys. A native VNC client sends the accent and then the letter, and the guest's programs
 * do no composing of their own. */
#pragma once

#include <stdint.h>

/* Takes each key that a person presses. Gives the keysym to press instead, or 0 for none yet. */
uint32_t accent_apply(uint32_t keysym);

void accent_forget(void);
