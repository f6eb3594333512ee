/* JSON questions to one peer, or to all at once. */
#pragma once

#include "sessiond/api/fleet/line.h"
#include "sessiond/api/http/request.h"

struct question {
    const char *method;
    const char *path;
    const char *query;             /* escaped, or NULL */
    const json_t *body;            /* or NULL */
    const struct request *request; /* or NULL. Its token goes along */
    int patience_ms;               /* for ask_one, 0 waits until the client leaves */
    bool self;                     /* ask_all asks this host too */
};

/* A message for the question, with the headers of its request that mean something to a peer. */
SoupMessage *ask_message(const struct question *question, const char *address, bool patient);

/* The request's query, escaped. NULL if it has none. */
char *ask_query_of(const struct request *request);

/* A peer's refusal is passed on as it is. -EHOSTUNREACH if the question was surely never sent. */
int ask_one(const struct question *question, const char *address, json_t **out,
            struct failure *failure);

/* {"answers": {ADDRESS: answer}, "unreachable": [ADDRESS]}. The latter has those that refused. */
json_t *ask_all(const struct question *question);

/* The 502 for a host, named or by address, that gave no answer. `error` may be NULL. */
int ask_explain(const char *host_name, const GError *error, struct failure *failure);
