/* The session's certificate authority, and TLS towards the guest and towards sites. */
#pragma once

#include "common/failure.h"
#include "sessiond/egress/net/stream.h"
#include "sessiond/policy/host.h"

/* Its keys exist only in this process's memory. Threads may share it. */
struct tls;

/* `extra_ca` (PEM, or NULL) is trusted beside the system's authorities. */
int tls_new(const char *extra_ca, struct tls **out, struct failure *failure);
void tls_free(struct tls *tls);

/* What the guest should trust, as PEM: the session's authority, then those of `extra_ca`. */
const char *tls_trusted_pem(const struct tls *tls);

/* Reads the ClientHello into `client->in` and leaves it there. `*name` is its server name, or NULL
 * if it has none. */
int tls_peek_name(const struct tls *tls, struct stream *client, char **name);

/* Answers the guest's handshake as `host`. */
int tls_accept(struct tls *tls, struct stream *client, const struct host *host);

/* Shakes hands with a site, which must prove that it is `host`. */
int tls_connect(const struct tls *tls, struct stream *site, const struct host *host,
                struct failure *failure);
