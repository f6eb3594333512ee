/* What has left the session, which no fork or reset can call back. */
#pragma once

#include "common/channel.h"

/* Takes note of one of egress's `request` notices. */
void outside_note(const json_t *request);

/* `report` is the API's `outside`, and is given away. */
typedef void outside_reported(json_t *report, void *user);

/* Reports what left at or after that clock_ms(). */
void outside_report(int64_t since_ms, outside_reported *done, void *user);
