/* The input thread's side of `struct input_browser`. */
#pragma once

#include <stdbool.h>

/* 0, -ETIMEDOUT or -ECANCELED. */
int page_catch_up(bool frame);

/* 1 if the page was sent these pixels, 0 if the point is on no page, or a negative errno. */
int page_wheel(int x, int y, int dx, int dy);
