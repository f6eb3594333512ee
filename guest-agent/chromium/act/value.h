/* Setting the values of a page's fields, editors and lists: those functions of surface.h. */
#pragma once

#include "guest-agent/surface/surface.h"

/* Succeeds only if the field holds the value when it is read back. */
int value_set(Subject *subject, const char *text, struct failure *failure);

bool value_is_in_menu(Subject *subject);
int value_choose(Subject *subject, struct failure *failure);
