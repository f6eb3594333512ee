/* A request's own connection to its session's keeper. It lasts as long as the request or its
 * stream does: the keeper takes its closing to mean that the client or the daemon has gone. */
#pragma once

#include "common/wire.h"
#include "sessiond/api/http/request.h"

/* A string that stands for the request's token and Idempotency-Key, or else for the token and
 * `fallback`. NULL with neither. */
json_t *link_call_key(const struct request *request, const char *fallback);

/* The arguments that the keeper's gate expects: who calls, and what they sent. */
json_t *link_arguments(const struct request *request);

/* Connects and sends one call, consuming `message`. Returns the connection. */
int link_open(const char *session, const char *op, struct message message, struct failure *failure);

/* Tells the keeper that it is the client who has gone, so that its question is withdrawn. */
void link_report_leaving(int link);

/* Waits for the answer, or until the socket `client` (or -1) hangs up. */
int link_await(int link, const char *session, int client, struct message *answer,
               struct failure *failure);

/* Both. Takes `arguments`, and returns the connection. */
int link_call(const char *session, const char *op, json_t *arguments, int client,
              struct message *answer, struct failure *failure);

/* The same for the route's op. NULL `arguments` means link_arguments. */
int link_ask(const struct request *request, json_t *arguments, struct message *answer,
             struct failure *failure);
