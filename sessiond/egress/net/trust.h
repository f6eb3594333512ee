/* TLS towards sites, which are verified as Chromium verifies them. Threads may share it. */
#pragma once

#include "common/failure.h"
#include "sessiond/egress/net/transport.h"
#include "sessiond/policy/host.h"

struct trust;

/* Downloads a certificate that a site left out of its chain. NULL, with `failure`, if it cannot. */
struct issuer_source {
    GBytes *(*fetch)(const char *url, void *user, struct failure *failure);
    void *user;
};

/* Trusts the system's authorities. NULL without memory. */
struct trust *trust_new(void);
void trust_free(struct trust *trust);
void trust_add(struct trust *trust, X509 *authority);

/* Shakes hands with a site, which must prove that it is `host`. `protocols` are offered by ALPN.
 * Both they and `issuers` may be NULL. */
int trust_connect(struct trust *trust, struct transport *site, const struct host *host,
                  const char *const *protocols, const struct issuer_source *issuers,
                  struct failure *failure);
