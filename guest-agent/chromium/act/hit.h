/* Where a page's element can be hit, and whether a click did: those functions of surface.h. */
#pragma once

#include "guest-agent/surface/surface.h"

int hit_locate(Subject *subject, enum alignment alignment, GArray *points, struct failure *failure);
int hit_test(Subject *subject, struct point at, struct failure *failure);

/* A click that the page would give to another element is kept from it. */
int hit_expect_press(Subject *subject, struct point at, struct failure *failure);
int hit_confirm_press(Subject *subject, bool is_plain, struct failure *failure);

int hit_scroll_to(Subject *subject, struct failure *failure);
