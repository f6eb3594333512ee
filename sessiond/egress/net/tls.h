/* The session's certificate authority, and TLS towards the guest. */
#pragma once

#include "sessiond/egress/net/trust.h"

/* Its keys exist only in this process's memory. Threads may share it. */
struct tls;

/* `extra_ca` (PEM, or NULL) is trusted beside the system's authorities. */
int tls_new(const char *extra_ca, struct tls **out, struct failure *failure);
void tls_free(struct tls *tls);

/* What the guest should trust, as PEM: the session's authority, then those of `extra_ca`. */
const char *tls_trusted_pem(const struct tls *tls);

/* For TLS towards sites, with the same authorities. */
struct trust *tls_trust(const struct tls *tls);

/* What a ClientHello asks for. */
struct hello {
    bool seen;
    char *name;      /* the server's, or NULL */
    GStrv protocols; /* those that it offers by ALPN, or NULL */
};

#define AUTO_HELLO __attribute__((cleanup(hello_clear)))

void hello_clear(struct hello *hello);
bool hello_offers(const struct hello *hello, const char *protocol);

/* Reads the ClientHello into `client->in` and leaves it there. */
int tls_peek(const struct tls *tls, struct transport *client, struct hello *hello);

/* Answers the guest's handshake as `host`. `protocol` is one that it offers, or NULL. */
int tls_accept(struct tls *tls, struct transport *client, const struct host *host,
               const char *protocol);
