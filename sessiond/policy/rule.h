/* One network rule: example.com, *.example.com, 10.0.0.0/8, localhost or public, and its ports. */
#pragma once

#include <glib.h>
#include <jansson.h>

#include "sessiond/policy/host.h"

enum rule_kind {
    RULE_NAME,
    RULE_SUBDOMAINS,
    RULE_ADDRESSES,
    RULE_LOCALHOST,
    RULE_PUBLIC,
};

enum {
    RULE_WEB_PORTS = 0, /* 80 and 443 */
    RULE_ANY_PORT = -1,
};

struct rule {
    enum rule_kind kind;
    struct host host;         /* its port may be one of the two above */
    int bits;                 /* the prefix length, for RULE_ADDRESSES */
    char text[HOST_MAX_TEXT]; /* the rule's one spelling */
};

/* Reads a rule as a person types or pastes it. Returns NULL, or else what is wrong with it. */
const char *rule_parse(const char *typed, struct rule *out);

/* The narrowest rule that a person would write for `host`. */
struct rule rule_for_host(const struct host *host);

/* The rule that a session's `url` implies: that host and that port alone. */
struct rule rule_for_url(const struct host *host);

/* An array of struct rule from a JSON list. What is not a rule is left out. */
GArray *rule_parse_list(const json_t *list);

/* For a rule that restricts: one that names no port then speaks of every port. */
void rule_widen_ports(struct rule *rule);

bool rule_has_address(const struct rule *rule, const struct address *address, int port);

/* Whether the rule speaks of this host and port. `public` speaks of every name. */
bool rule_matches(const struct rule *rule, const struct host *host);

/* Whether an allow rule opens `address`. One that is not public, or is `own`, must be named. */
bool rule_opens(const struct rule *rule, const struct address *address, bool own, int port);

/* Whether the allow rule `outer` opens all that `inner` does. */
bool rule_covers(const struct rule *outer, const struct rule *inner);
