/* Names for the controls that their authors gave none. */
#pragma once

#include "guest-agent/outline/outline.h"

/* Gives each a caption from its text, its label or its title. A nameless container that only
 * listens on behalf of what it holds stops counting as a control. */
void names_find(Outline *outline);

/* False for nothing, and for the private characters of an icon font. */
bool names_is_readable(const char *name);

/* A new text for comparing, since style sheets change both the case and the spaces of words. */
char *names_fold(const char *text);
