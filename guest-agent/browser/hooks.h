/* What the keyboard and pointer need from the page: see struct input_browser. */
#pragma once

void hooks_install(void);
