/* WebSockets that carry one of the keeper's streams. */
#pragma once

#include "sessiond/api/http/request.h"

/* RFB, as binary messages. */
void on_vnc(struct request *request);

/* DevTools: one text message for each NUL-ended one. */
void on_cdp(struct request *request);
