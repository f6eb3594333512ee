#pragma once

/* Makes GTK's built-in input method take characters as they are typed. */
void compose_bypass(void);
