/* ttl_s and idle_s, on a clock that cannot be stepped and that counts suspend. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

/* The session does not count as idle while `is_busy` says so. */
int deadline_start(bool (*is_busy)(void));

/* The session now ends `ttl_s` from now. */
void deadline_extend(int64_t ttl_s);

/* How long the session has run. */
int64_t deadline_age_s(void);

/* Call it also when something that holds off idleness begins or ends. */
void deadline_note_activity(void);

/* {"now", "expires_at", "idle_expires_at"}; the last is null while the session is in use. */
json_t *deadline_json(void);
