/* A paused guest uses no CPU. Its ttl_s runs on, and its idle_s does not. */
#pragma once

#include "sessiond/keeper/core/client.h"

void pause_on_request(struct client *client);
void pause_resume(struct client *client);

/* Nothing may happen unrecorded: pauses for good. */
void pause_for_record(const char *trouble);
