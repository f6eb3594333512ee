/* The pages' requests: which of them a batch should wait for, and which failed. */
#pragma once

#include "guest-agent/browser/tabs.h"

/* Takes a target's events, and those of its workers, for which `worker` is their session. */
void traffic_on_event(Target *target, const char *worker, const char *method, json_t *params);

/* A batch begins: what is already under way is not its doing. */
void traffic_begin(void);

/* Its actions are over: a script that keeps asking from now on is polling. */
void traffic_end_actions(void);

/* When the batch's requests and navigations last kept the browser busy, on clock_ms. While they
 * still do, this lies in the future. */
int64_t traffic_busy_until(void);
