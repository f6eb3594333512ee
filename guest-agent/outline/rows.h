/* Telling apart the controls that have one name, such as each row's "Delete". A list may fill the
 * same row with other data, and the control then means something else. */
#pragma once

#include "guest-agent/outline/outline.h"

/* Sets `row` and `row_text` of each control whose surroundings give it its meaning. */
void rows_find(Outline *outline);
