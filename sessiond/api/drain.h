/* A host's last minutes: it takes no new session, and serves those that it has. */
#pragma once

#include "sessiond/api/http/request.h"

/* Quits `loop` once no session, uploaded saved state or request is left. After --drain-s, or a
 * second call, the sessions that remain are ended, with receipts. */
void drain_start(GMainLoop *loop);

/* A drain waits for the requests between these two. The second may come twice. */
void drain_note_request(struct request *request);
void drain_forget_request(struct request *request);
