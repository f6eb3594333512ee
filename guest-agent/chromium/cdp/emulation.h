/* What pages are told of their device: its colours, its place, and a phone's screen. */
#pragma once

#include "guest-agent/chromium/cdp/target.h"

/* Takes the location from the session's settings, before any page exists. */
void emulation_configure(const json_t *settings);

/* Gives a new page or frame what holds for all of them. */
void emulation_apply(const Target *target);

/* For all pages, once emulation_apply has run for each. */
void emulation_set_dark(bool dark);

/* From a task: makes a tab a phone that is at most `room` pixels high, or a desktop again. */
bool emulation_set_phone(Target *page, bool phone, int room, int64_t deadline);
