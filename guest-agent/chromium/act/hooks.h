/* What the keyboard and pointer need from the page: the requests of input/page.h. */
#pragma once

void hooks_install(void);
