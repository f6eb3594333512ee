/* A request as the rules see it. */
#pragma once

#include "sessiond/egress/http/body.h"
#include "sessiond/egress/http/head.h"
#include "sessiond/egress/net/dial.h"

struct request {
    const struct destination *destination;
    bool tls;
    bool websocket;
    struct head *head;
    char *path;
    GString *query;            /* after the ?, or NULL if there is none */
    GString *body;             /* NULL unless it was read ahead */
    int counted;               /* how much of that counts against the limit on all such bodies */
    const struct body *unread; /* the body if it was not read ahead, or NULL */
};

/* The path and the query. */
char *request_target(const struct request *request);

/* Whether it carries a header with which some servers let a request claim another path. */
bool request_overrides_path(const struct request *request);

/* Whether servers would disagree on its path or on what kind of body it has. */
bool request_is_ambiguous(const struct request *request);

/* Whether a header, the query or a form that was read asks the server to take the request for
 * `method`, or for any other than its own if that is NULL. */
bool request_overrides_method(const struct request *request, const char *method);

/* Whether it is, or asks to be taken for, anything but GET, HEAD or OPTIONS. */
bool request_may_write(const struct request *request);

/* The host, method and path that a secret or an approval is bound to. An absent part is any. */
struct binding {
    bool any_host;
    struct rule host;
    char *method;
    char *path;
};

/* From a normalised entry of the spec. */
void binding_init(struct binding *binding, const json_t *entry);
void binding_clear(struct binding *binding);

/* Whether the host, or an address that it leads to, is the binding's. */
bool binding_has_host(const struct binding *binding, const struct destination *destination);

/* Whether the request is the bound one, in the very spelling that the binding has. */
bool binding_matches_exactly(const struct binding *binding, const struct request *request);
