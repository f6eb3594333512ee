/* Who may hold the listener's connections.
 *
 * A connection is busy while it serves a request with a valid token, and spare at other times.
 * Busy ones are limited, in all, for each token and for each tenant. Spare ones cost their holder
 * nothing, so the oldest makes way for each newcomer once the listener is full. Safe from any
 * thread. */
#pragma once

#include "sessiond/api/http/request.h"

/* How many sockets the HTTP library must be ready to hold. */
int connections_capacity(void);

/* For MHD_OPTION_NOTIFY_CONNECTION. */
void connections_notify(void *user, struct MHD_Connection *socket, void **state,
                        enum MHD_ConnectionNotificationCode event);

/* Counts an admitted request's connection as busy, or refuses with 503 or 429. */
int connections_claim(const struct request *request, struct failure *failure);

/* Its request has ended, whether or not it made a claim. */
void connections_release(struct MHD_Connection *socket);
