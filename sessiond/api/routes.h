#pragma once

#include "sessiond/api/request.h"

enum {
    ANYONE = 0
};

enum route_flag {
    ROUTE_IN_SESSION = 1 << 0,  /* the path follows /v1/sessions/{id} */
    ROUTE_AFTER_CLOSE = 1 << 1, /* still answers once the session has ended */
    ROUTE_LARGE_BODY = 1 << 2,  /* it may hold a saved state */
    ROUTE_RAW_BODY = 1 << 3,    /* the handler reads the body itself */
    ROUTE_CREATES = 1 << 4,     /* success is 201 */
};

struct route {
    const char *method;
    const char *path; /* `*` stands for one segment, and a last `**` for all the rest */
    unsigned roles;
    void (*handler)(struct request *request);
    const char *op; /* the keeper's name for it */
    unsigned flags;
    const struct body_sink *sink; /* NULL: the body is read whole */
};

/* Sets the request's route, session and item. */
int routes_match(struct request *request, struct failure *failure);
