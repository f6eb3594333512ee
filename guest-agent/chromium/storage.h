/* Web storage, which Chromium writes to disk late or never. Items are the JSON text of a list of
 * [key, value] pairs. Call the waiting ones from a task. */
#pragma once

#include "guest-agent/chromium/cdp/tabs.h"

/* A page of `origin` (or NULL) is going, and may leave changes that are not on disk yet. */
void storage_note_leaving(const char *origin);

/* Takes the events of sessions that are no tab's. */
void storage_on_visitor_event(const char *session, const char *method, json_t *params);

/* {origin: items} of the localStorage of the origins in use now or lately. */
json_t *storage_read_local(int64_t deadline);
void storage_write_local(json_t *origins, int64_t deadline);

/* {origin: items} of the sessionStorage of the frames in `tab`. */
json_t *storage_read_session(const Tab *tab, int64_t deadline);

/* Makes the next documents in `page` find `origins` as their sessionStorage, before their scripts
 * run, until storage_stop_seeding is given the answer. */
json_t *storage_seed_session(Target *page, json_t *origins, int64_t deadline);
void storage_stop_seeding(const Target *page, json_t *seeding);
