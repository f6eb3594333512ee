/* ttl_s and idle_s, on a clock that cannot be stepped and that counts suspend. */
#pragma once

#include <jansson.h>
#include <stdint.h>

int deadline_start(void);

/* The session now ends `ttl_s` from now. */
void deadline_extend(int64_t ttl_s);

/* How long the session has run. */
int64_t deadline_age_s(void);

/* Call it also when something that holds off idleness begins or ends. */
void deadline_note_activity(void);

/* {"now", "expires_at", "idle_expires_at"}; the last is null while the session is in use. */
json_t *deadline_json(void);
