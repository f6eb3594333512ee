#pragma once

#include <jansson.h>
#include <stdint.h>

/* Milliseconds on a clock that all processes share, that nobody can step, and that counts
 * suspend. Deadlines and the record's timeline use it. */
int64_t clock_ms(void);

/* Milliseconds since 1970, for showing to people. */
int64_t clock_wall_ms(void);

/* `wall_ms` as an RFC 3339 string in UTC, with milliseconds. */
json_t *clock_json(int64_t wall_ms);
