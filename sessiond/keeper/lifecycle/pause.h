/* A paused guest uses no CPU. Its ttl_s runs on, and its idle_s does not. */
#pragma once

#include "sessiond/keeper/client.h"

void pause_on_request(struct client *client);
void pause_resume(struct client *client);

/* Nothing may happen unrecorded: pauses for good. */
void pause_for_record(const char *trouble);

/* A pause lets the batch that it stopped say how far it got, before the guest freezes. */
void pause_note_batch_ended(void);

/* The 409 that a request gets meanwhile. */
int pause_explain(struct failure *failure);
