/* One HTTP request, on its connection's own thread. Handlers block, and answer exactly once. */
#pragma once

#include <microhttpd.h>

#include "common/failure.h"
#include "sessiond/api/access/tokens.h"
#include "sessiond/state/state.h"

enum {
    MAX_REQUEST_BODY = 4 << 20,
    MAX_LARGE_REQUEST_BODY = 64 << 20,
};

struct request {
    struct MHD_Connection *connection;
    const char *method;
    const char *path; /* as sent, still escaped */
    const struct route *route;
    struct caller caller;
    char session[SESSION_ID_SIZE]; /* "" outside /v1/sessions/{id} */
    char *item;                    /* what the route's `*` stood for, unescaped */
    json_t *query;
    json_t *body;    /* an empty object if none was sent */
    bool from_peer;  /* another host of the fleet sent it, so it goes no further */
    char *elsewhere; /* the name of the host that holds its session, if that is not this one */

    int64_t began_us;
    bool awaited; /* by a drain */
    char refusal[sizeof(((struct failure *)NULL)->code)];
    GByteArray *received;
    size_t discarded;
    void *attached; /* an upload or a WebSocket, released when the request ends */
    GDestroyNotify release_attached;
    struct MHD_Response *response;
    unsigned status;
};

/* Takes a body as it arrives. Either may answer with an error, and the rest is then dropped. */
struct body_sink {
    void (*begin)(struct request *request);
    void (*write)(struct request *request, const char *data, size_t size);
};

enum {
    ANYONE = 0
};

enum route_flag {
    ROUTE_IN_SESSION = 1 << 0,  /* the path follows /v1/sessions/{id} */
    ROUTE_AFTER_CLOSE = 1 << 1, /* still answers once the session has ended */
    ROUTE_LARGE_BODY = 1 << 2,  /* it may hold a saved state */
    ROUTE_RAW_BODY = 1 << 3,    /* the handler reads the body itself */
    ROUTE_CREATES = 1 << 4,     /* success is 201 */
    ROUTE_WEBSOCKET = 1 << 5,
    ROUTE_FOR_PEERS = 1 << 6, /* does not exist without the fleet's proof */
};

/* A row of routes.c. */
struct route {
    const char *method;
    const char *path; /* `*` stands for one segment, and a last `**` for all the rest */
    unsigned roles;
    void (*handler)(struct request *request);
    const char *op; /* the keeper's name for it */
    unsigned flags;
    const struct body_sink *sink; /* NULL: the body is read whole */
};

const char *request_header(const struct request *request, const char *name);

/* The client's socket, to notice that it has gone. */
int request_socket(const struct request *request);

/* The request's Idempotency-Key bound to its caller, and a digest of its body:
 * {"key", "body"}. NULL without that header. */
json_t *request_retry_key(const struct request *request);

/* Takes `response`; `type` may be NULL. */
void respond(struct request *request, unsigned status, const char *type,
             struct MHD_Response *response);
void respond_bytes(struct request *request, unsigned status, const char *type, GBytes *content);
/* Takes `body`. */
void respond_json(struct request *request, unsigned status, json_t *body);
void respond_failure(struct request *request, const struct failure *failure);
void respond_error(struct request *request, int status, const char *code, const char *format, ...)
    PRINTF(4, 5);
/* After one of the above. */
void respond_header(struct request *request, const char *name, const char *value);
/* Marks the response as a download of that name, which may be any text. */
void respond_as_attachment(struct request *request, const char *name);
